//! Three-way merge of free-form JSON, such as a YAML document or a map of labels.

use serde_json::{Map, Value as Json};

/// Makes the change from `prior` to `planned` in `live`, and no other.
///
/// Objects merge key by key. Anything else, lists and `null` included, is one value.
pub fn three_way(
    prior: &Map<String, Json>,
    planned: &Map<String, Json>,
    live: &mut Map<String, Json>,
) {
    live.retain(|key, _| planned.contains_key(key) || !prior.contains_key(key));
    for (key, wanted) in planned {
        match (prior.get(key), wanted, live.get_mut(key)) {
            (Some(before), _, _) if before == wanted => {}
            (Some(Json::Object(before)), Json::Object(wanted), Some(Json::Object(current))) => {
                three_way(before, wanted, current);
            }
            _ => {
                live.insert(key.clone(), wanted.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kube::strategies::{json, object_of, seeded};

    fn document() -> impl Strategy<Value = Map<String, Json>> {
        object_of(json()).prop_map(|json| json.as_object().unwrap().clone())
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn without_another_writer_the_result_is_the_plan(prior in document(), planned in document()) {
            let mut live = prior.clone();
            three_way(&prior, &planned, &mut live);
            prop_assert_eq!(live, planned);
        }

        #[test]
        fn keys_that_the_plan_leaves_alone_keep_their_live_value(
            prior in document(), planned in document(), live in document(),
        ) {
            let mut merged = live.clone();
            three_way(&prior, &planned, &mut merged);
            for key in live.keys().chain(merged.keys()) {
                if prior.get(key) == planned.get(key) {
                    prop_assert_eq!(merged.get(key), live.get(key));
                } else if !planned.get(key).is_some_and(Json::is_object) {
                    prop_assert_eq!(merged.get(key), planned.get(key));
                }
            }
        }

        #[test]
        fn merging_twice_is_merging_once(prior in document(), planned in document(), mut live in document()) {
            three_way(&prior, &planned, &mut live);
            let once = live.clone();
            three_way(&prior, &planned, &mut live);
            prop_assert_eq!(live, once);
        }
    }
}
