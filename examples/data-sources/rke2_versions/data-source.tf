data "rke2_versions" "current" {
  minor = "1.32"
}

output "newest_patch" {
  value = data.rke2_versions.current.latest
}
