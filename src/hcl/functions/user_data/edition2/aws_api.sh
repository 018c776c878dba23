# shellcheck shell=sh
#
# Calls to AWS as the instance's role. Keys and replies pass only through pipes and the shell's own
# printf, so they are on no command line and in no file.

# field NAME JSON
field() {
  printf '%s\n' "$2" | sed -n 's/.*"'"$1"'" *: *"\([^"]*\)".*/\1/p'
}
