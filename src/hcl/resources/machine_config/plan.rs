//! The plan of a machine config, from prior state and configuration alone.

use super::drivers::{Driver, FILLED_IN};
use super::schema::FIELDS;
use crate::cluster::checks::ContentChange;
use crate::cluster::spec::Impact;
use crate::fields::{self, Owned};
use crate::hcl::resources::object::ObjectPlan;
use crate::terraform::{Plan, Value};

const OUTPUTS: [&str; 5] = ["id", "kind", "name", "resource_version", Impact::ATTRIBUTE];

pub fn for_create(config: &Value) -> ObjectPlan {
    let mut value = fields::plan(&FIELDS, &Value::Null, config, None).value;
    value.set_unknown(OUTPUTS);
    if let Some(driver) = Driver::written_in(config) {
        value.set("kind", driver.kind.name);
    }
    value.set(Impact::ATTRIBUTE, Impact::None);
    ObjectPlan {
        plan: Plan::new(value),
        content_change: None,
        left_alone: Vec::new(),
    }
}

pub fn for_update(
    driver: &Driver,
    prior: &Value,
    config: &Value,
    owned: Option<&Owned>,
) -> ObjectPlan {
    let fields::Planned {
        mut value,
        intent,
        mut replace,
        mut left_alone,
    } = fields::plan(&FIELDS, prior, config, owned);
    value.copy_from(prior, OUTPUTS);

    // An imported config that was not named this way takes whatever it is given.
    let named_by = prior.get("generate_name");
    let was_generated = !named_by.is_null() && named_by != prior.get("name");
    if was_generated && named_by != config.get("generate_name") {
        replace.push("generate_name".into());
    }
    if config.block(driver.block).is_null() {
        let kind = Driver::written_in(config).map(|other| other.kind.name);
        value.set("kind", kind.map_or(Value::Unknown, Value::from));
        replace.push("kind".into());
    }

    let options = prior.block(driver.block);
    let mut sent = driver.options.to_vec();
    sent.retain(|option| !option.unsent);
    let changed = fields::differences(&sent, options, intent.block(driver.block));
    let is_uncertain = config.get(driver.block).has_unknown();
    if value != *prior {
        let impact = match changed[..] {
            // Once it is known, the plan may turn out empty, and keep the impact that it had.
            [] if value.has_unknown() => Value::Unknown,
            [] => Impact::None.into(),
            _ => Impact::Replace.into(),
        };
        value.set(Impact::ATTRIBUTE, impact);
        value.set("resource_version", Value::Unknown);
    }

    let is_filled_in = |path: &str| {
        let name = path.rsplit('.').next().unwrap_or(path);
        FILLED_IN.contains(&(name, options.get(name).text()))
    };
    left_alone.retain(|path| !is_filled_in(path));
    let content_change = if !replace.is_empty() {
        Some(ContentChange::Replacement)
    } else if !changed.is_empty() {
        Some(ContentChange::Certain(changed))
    } else {
        is_uncertain.then_some(ContentChange::Possible(driver.block))
    };
    ObjectPlan {
        plan: Plan { value, replace },
        content_change,
        left_alone,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::super::schema;
    use super::*;
    use crate::kube::Object;

    fn config(options: Json) -> Value {
        schema::block().conform(&json!({"generate_name": "a", "amazonec2_config": [options]}))
    }

    /// The options that change when `stored`, last applied with `applied`, is planned with
    /// `config`.
    fn plan(stored: Json, applied: Option<Json>, config: &Value) -> (ObjectPlan, Json) {
        let driver = Driver::written_in(config).unwrap();
        let mut prior = schema::block().conform(&json!({}));
        let read = schema::read_all(driver, &Object(stored.clone()));
        prior.copy_from(&read, read.entries().map(|(name, _)| name));
        prior.set("generate_name", "a");
        let owned = applied.map(|applied| Owned::by(&FIELDS, &self::config(applied)));
        let planned = for_update(driver, &prior, config, owned.as_ref());
        let owned = owned.as_ref().unwrap_or(Owned::nothing());
        let intent = fields::intent(&FIELDS, &prior, &planned.plan.value, owned);
        let mut written = stored;
        schema::write(driver, &prior, &intent, &mut written);
        (planned, written)
    }

    #[test]
    fn no_default_is_written_to_an_existing_config() {
        let stored =
            json!({"ami": "ami-1", "instanceType": "m5.large", "httpProtocolIpv6": "disabled"});
        for applied in [None, Some(json!({"ami": "ami-1"}))] {
            let config = config(json!({"ami": "ami-1"}));
            let (planned, written) = plan(stored.clone(), applied.clone(), &config);
            assert!(planned.content_change.is_none());
            assert_eq!(written, stored);
            let expected = applied
                .is_none()
                .then_some("amazonec2_config.instance_type");
            assert_eq!(planned.left_alone, Vec::from_iter(expected));
        }
    }

    #[test]
    fn empty_values_leave_the_drivers_defaults_alone() {
        let stored = json!({"zone": "a", "securityGroup": ["rancher-nodes"], "monitoring": false});
        let options = json!({"zone": "", "security_group": [], "monitoring": false});
        let (planned, written) = plan(stored.clone(), Some(options.clone()), &config(options));
        assert!(planned.content_change.is_none());
        assert!(!planned.plan.value.has_unknown());
        assert_eq!(written, stored);
    }

    #[test]
    fn json_that_is_only_spelt_otherwise_rebuilds_nothing() {
        let disks = |text: &str| {
            let config = json!({"generate_name": "a", "harvester_config": [{"disk_info": text}]});
            let stored = json!({"diskInfo": r#"{"disks":[{"size":40,"bootOrder":1}]}"#});
            let (planned, written) = plan(stored.clone(), None, &schema::block().conform(&config));
            (planned.content_change.is_some(), written != stored)
        };
        let same = disks(r#"{"disks": [{"bootOrder": 1, "size": 40}]}"#);
        let larger = disks(r#"{"disks": [{"bootOrder": 1, "size": 50}]}"#);
        assert_eq!([same, larger], [(false, false), (true, true)]);
    }

    #[test]
    fn an_option_that_is_taken_out_is_reset() {
        let stored = json!({"rootSize": "80", "tags": "a,b", "monitoring": true, "kmsKey": "k"});
        let applied = json!({"root_size": "80", "tags": "a,b", "monitoring": true, "kms_key": "k"});
        let (planned, written) = plan(stored, Some(applied), &config(json!({"kms_key": ""})));
        assert_eq!(written, json!({"rootSize": "16"}));
        assert_eq!(planned.plan.value.get(Impact::ATTRIBUTE).text(), "replace");
    }

    #[test]
    fn the_impact_is_unknown_only_until_a_rebuild_is_certain() {
        let impact = |ami: &str| {
            let mut config = config(json!({"ami": ami}));
            let options = config.block_mut("amazonec2_config").unwrap();
            options.set("tags", Value::Unknown);
            let (planned, _) = plan(json!({"ami": "ami-1"}), None, &config);
            planned.plan.value.get(Impact::ATTRIBUTE).clone()
        };
        assert_eq!(impact("ami-1"), Value::Unknown);
        assert_eq!(impact("ami-2"), Impact::Replace.into());
    }
}
