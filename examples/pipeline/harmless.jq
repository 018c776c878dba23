# True if a plan, as `terraform show -json` gives it, can be applied without review.
# Whatever it does not know to be harmless counts against the plan.

def is_known: .after_unknown | del(.resource_version) | all(..; . != true);

def is_harmless:
  .actions == ["no-op"]
  or .actions == ["read"]
  or (.actions == ["update"] and .after.change_effects == [] and is_known);

(.format_version // "" | startswith("1."))
and .errored != true
and .complete != false
and (.action_invocations // [] | length) == 0
and (.deferred_changes // [] | length) == 0
and all(.resource_changes[]?.change; is_harmless)
