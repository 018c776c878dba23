"""Corrects moto's autoscaling groups where they differ from AWS.

It follows the Amazon EC2 Auto Scaling API Reference, and the User Guide's pages on the
instance lifecycle, on Standby and on health checks. Hooks and weights are not modelled.
"""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from moto.autoscaling.exceptions import AutoscalingClientError, ValidationError
from moto.autoscaling.models import (
    AutoScalingBackend,
    FakeAutoScalingGroup,
    InstanceState,
)
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.responses import ActionResult
from moto.core.utils import utcnow
from moto.ec2.models.launch_templates import LaunchTemplateVersion
from moto.ec2.utils import parse_user_data

type Group = FakeAutoScalingGroup
type Activity = dict[str, Any]

SHORTAGE = (
    "We currently do not have sufficient capacity in the Availability Zone you "
    "requested. Launching EC2 instance failed."
)


@dataclass
class Step:
    looks_left: int
    finish: Callable[[], None]


@dataclass
class History:
    """What AWS knows of a group and moto does not."""

    activities: list[Activity] = field(default_factory=list)
    # How many descriptions of the group show a change as under way.
    lag: int = 0
    steps: list[Step] = field(default_factory=list)
    shortage: bool = False


HISTORIES: dict[str, History] = {}
# The template of each instance, in order of launch.
LAUNCHED: dict[str, dict[str, str] | None] = {}
MEMBERS: dict[str, InstanceState] = {}
MOTOS: dict[str, Callable[..., Any]] = {}


def corrects[F: Callable[..., Any]](owner: type) -> Callable[[F], F]:
    """Puts a function in the place of the method or property of its name."""

    def replace(function: F) -> F:
        name = function.__name__
        MOTOS[name] = original = getattr(owner, name)
        is_property = isinstance(original, property)
        setattr(owner, name, property(function) if is_property else function)
        return function

    return replace


def history(group: Group) -> History:
    return HISTORIES.setdefault(group.arn, History())


def record(group: Group, description: str) -> Activity:
    activity = {
        "ActivityId": str(uuid.uuid4()),
        "AutoScalingGroupName": group.name,
        "AutoScalingGroupARN": group.arn,
        "Description": description,
        "Cause": f"At {utcnow():%Y-%m-%dT%H:%M:%SZ} the group was changed.",
        "StartTime": utcnow(),
        "StatusCode": "InProgress",
        "Progress": 50,
    }
    history(group).activities.insert(0, activity)
    return activity


def begin(group: Group, description: str, change: Callable[[], None]) -> Activity:
    """Starts an activity, which makes its change once the group's lag is over."""
    activity = record(group, description)
    started = dict(activity)

    def finish() -> None:
        activity.update(StatusCode="Successful", Progress=100, EndTime=utcnow())
        change()

    if lag := history(group).lag:
        history(group).steps.append(Step(lag, finish))
    else:
        finish()
    return started


def advance(group: Group) -> None:
    known = history(group)
    for step in list(known.steps):
        if step.looks_left == 0 or known.lag == 0:
            known.steps.remove(step)
            step.finish()
        step.looks_left -= 1


def set_lag(group: Group, looks: int) -> None:
    history(group).lag = looks
    advance(group)


def set_shortage(group: Group, shortage: bool) -> None:
    history(group).shortage = shortage
    keep_capacity(group)


def age(group: Group) -> None:
    for activity in history(group).activities:
        activity["StartTime"] -= timedelta(hours=1)


def is_suspended(group: Group, name: str) -> bool:
    return any(process["ProcessName"] == name for process in group.suspended_processes)


def keep_capacity(group: Group) -> None:
    def counted() -> list[InstanceState]:
        states = ("Pending", "InService", "EnteringStandby")
        return [one for one in group.instance_states if one.lifecycle_state in states]

    desired = group.desired_capacity or 0
    while len(counted()) < desired and not is_suspended(group, "Launch"):
        if history(group).shortage:
            failed = record(group, f"Launching a new EC2 instance.  Status Reason: {SHORTAGE}")
            failed.update(StatusCode="Failed", StatusMessage=SHORTAGE, EndTime=utcnow())
            break
        launch(group)
    for member in counted():
        if len(counted()) > desired and not member.protected_from_scale_in:
            terminate(member)
    if group.name in group.autoscaling_backend.autoscaling_groups:
        group.autoscaling_backend.update_attached_elbs(group.name)
        group.autoscaling_backend.update_attached_target_groups(group.name)


def launch(group: Group) -> None:
    group.replace_autoscaling_group_instances(1, group.get_propagated_tags())
    member = group.instance_states[-1]
    MEMBERS[member.instance_id] = member
    LAUNCHED[member.instance_id] = None
    if template := group.ec2_launch_template:
        version = str(template.get_version(group.launch_template_version).number)
        member.instance.add_tag("aws:ec2launchtemplate:version", version)
        LAUNCHED[member.instance_id] = {
            "LaunchTemplateId": template.id,
            "LaunchTemplateName": template.name,
            "Version": version,
        }

    def serve() -> None:
        if member.lifecycle_state == "Pending":
            member.lifecycle_state = "InService"

    member.lifecycle_state = "Pending"
    begin(group, f"Launching a new EC2 instance: {member.instance_id}", serve)


def terminate(member: InstanceState) -> Activity:
    group = member.auto_scaling_group

    def leave() -> None:
        if member.instance.state != "terminated":
            member.instance.terminate()
        group.instance_states.remove(member)

    member.lifecycle_state = "Terminating"
    return begin(group, f"Terminating EC2 instance: {member.instance_id}", leave)


def members(backend: AutoScalingBackend, ids: list[str]) -> list[InstanceState]:
    return backend.describe_auto_scaling_instances(ids) if ids else []


def decrement(group: Group, count: int) -> None:
    desired = (group.desired_capacity or 0) - count
    if desired < (group.min_size or 0):
        raise ValidationError("The desired capacity would be below the group's min size.")
    group.desired_capacity = desired


def all_instances(backend: AutoScalingBackend) -> list[dict[str, object]]:
    """Each instance that a group has launched and that is running or still in its group."""
    listed = backend.describe_auto_scaling_instances([])
    return [
        {
            "id": name,
            "group": member.auto_scaling_group_name,
            "state": member.lifecycle_state,
            "running": member.instance.state == "running",
            "image": member.instance.image_id,
            "version": int((LAUNCHED[name] or {}).get("Version", 0)),
            "user_data": str(member.instance.user_data or ""),
        }
        for name, member in MEMBERS.items()
        if member.auto_scaling_group.autoscaling_backend is backend
        and (member in listed or member.instance.state == "running")
    ]


@corrects(LaunchTemplateVersion)
def user_data(self: LaunchTemplateVersion) -> object:
    encoded = self.data.get("UserData")
    return parse_user_data(encoded) if isinstance(encoded, str | bytes) else encoded


@corrects(InstanceState)
def launch_template(self: InstanceState) -> dict[str, str] | None:
    return LAUNCHED.get(self.instance_id)


@corrects(FakeAutoScalingGroup)
def set_desired_capacity(self: Group, new_capacity: int | None) -> None:
    self.desired_capacity = self.min_size if new_capacity is None else new_capacity
    keep_capacity(self)


@corrects(FakeAutoScalingGroup)
def update(self: Group, **changes: Any) -> None:
    """What is left out stays, and the desired capacity moves only into the new bounds."""
    if changes["desired_capacity"] is None:
        least = self.min_size if changes["min_size"] is None else changes["min_size"]
        most = self.max_size if changes["max_size"] is None else changes["max_size"]
        changes["desired_capacity"] = min(max(self.desired_capacity or 0, least or 0), most or 0)
    if not changes["launch_template"] and not changes["mixed_instances_policy"]:
        changes["mixed_instances_policy"] = self.mixed_instances_policy
    MOTOS["update"](self, **changes)


@corrects(AutoScalingBackend)
def enter_standby_instances(
    self: AutoScalingBackend, group_name: str, ids: list[str], should_decrement: bool
) -> list[Activity]:
    found = [one for one in members(self, ids) if one.auto_scaling_group_name == group_name]
    if len(found) != len(ids) or not found:
        raise ValidationError(f"The instance is not part of Auto Scaling group {group_name}.")
    for member in found:
        if member.lifecycle_state != "InService":
            raise ValidationError(f"The instance {member.instance_id} is not in InService.")
    group = self.autoscaling_groups[group_name]
    if should_decrement:
        decrement(group, len(found))

    def move(member: InstanceState) -> Activity:
        def stand_by() -> None:
            if member.lifecycle_state == "EnteringStandby":
                member.lifecycle_state = "Standby"
                keep_capacity(group)

        return begin(group, f"Moving EC2 instance to Standby: {member.instance_id}", stand_by)

    for member in found:
        member.lifecycle_state = "EnteringStandby"
    return [move(member) for member in found]


@corrects(AutoScalingBackend)
def exit_standby_instances(
    self: AutoScalingBackend, group_name: str, ids: list[str]
) -> list[Activity]:
    group, found = self.autoscaling_groups[group_name], members(self, ids)
    if len(found) != len(ids) or any(one.lifecycle_state != "Standby" for one in found):
        raise ValidationError("The instance is not in Standby.")
    desired = (group.desired_capacity or 0) + len(found)
    if desired > (group.max_size or 0):
        raise ValidationError("The desired capacity would be above the group's max size.")
    group.desired_capacity = desired

    def move(member: InstanceState) -> Activity:
        def serve() -> None:
            member.lifecycle_state = "InService"

        member.lifecycle_state = "Pending"
        return begin(group, f"Moving EC2 instance out of Standby: {member.instance_id}", serve)

    return [move(member) for member in found]


@corrects(AutoScalingBackend)
def terminate_instance(self: AutoScalingBackend, name: str, should_decrement: bool) -> Activity:
    for member in members(self, [name]):
        if member.lifecycle_state == "Terminating":
            raise AutoscalingClientError("ScalingActivityInProgress", "Activity is in progress.")
        if should_decrement and member.lifecycle_state != "Standby":
            decrement(member.auto_scaling_group, 1)
        activity = terminate(member)
        keep_capacity(member.auto_scaling_group)
        return activity
    raise ValidationError(
        f"Instance Id not found - No managed instance found for instance ID: {name}"
    )


@corrects(AutoScalingBackend)
def notify_terminate_instances(self: AutoScalingBackend, ids: list[str]) -> None:
    """A health check replaces the instance, unless it is on Standby, where none is made."""
    for member in members(self, ids):
        if member.lifecycle_state in ("Pending", "InService"):
            member.health_status = "Unhealthy"
            if not is_suspended(member.auto_scaling_group, "ReplaceUnhealthy"):
                terminate(member)
                keep_capacity(member.auto_scaling_group)


@corrects(AutoScalingBackend)
def set_instance_health(self: AutoScalingBackend, name: str, health_status: str) -> None:
    if health_status == "Unhealthy":
        self.notify_terminate_instances([name])


@corrects(AutoScalingBackend)
def set_instance_protection(self: AutoScalingBackend, group_name: str, *rest: object) -> None:
    MOTOS["set_instance_protection"](self, group_name, *rest)
    keep_capacity(self.autoscaling_groups[group_name])


@corrects(AutoScalingBackend)
def delete_auto_scaling_group(self: AutoScalingBackend, group_name: str) -> None:
    if group := self.autoscaling_groups.get(group_name):
        group.desired_capacity = 0
        set_lag(group, 0)
        for member in list(group.instance_states):
            terminate(member)
    MOTOS["delete_auto_scaling_group"](self, group_name)


@corrects(AutoScalingResponse)
def describe_auto_scaling_groups(self: AutoScalingResponse) -> object:
    names = self._get_param("AutoScalingGroupNames", [])
    for group in self.autoscaling_backend.describe_auto_scaling_groups(names):
        advance(group)
    return MOTOS["describe_auto_scaling_groups"](self)


@corrects(AutoScalingResponse)
def describe_scaling_activities(self: AutoScalingResponse) -> ActionResult:
    name = self._get_param("AutoScalingGroupName")
    groups = self.autoscaling_backend.describe_auto_scaling_groups([name] if name else [])
    activities = [activity for group in groups for activity in history(group).activities]
    start = int(self._get_param("NextToken") or 0)
    end = start + self._get_int_param("MaxRecords", 100)
    token = str(end) if end < len(activities) else None
    return ActionResult({"Activities": activities[start:end], "NextToken": token})
