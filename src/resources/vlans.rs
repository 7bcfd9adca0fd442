//! The VLAN of a distributed port group, as text: `21`, a trunk such as `10-20,30`, or `pvlan 5`.

use crate::settings::prelude::*;

enum Vlan {
    Id(i64),
    Private(i64),
    /// Sorted, and neither touching nor overlapping.
    Trunk(Vec<(i64, i64)>),
}

impl Vlan {
    fn trunk(mut ranges: Vec<(i64, i64)>) -> Self {
        ranges.sort_unstable();
        let mut merged: Vec<(i64, i64)> = Vec::new();
        for (start, end) in ranges {
            match merged.last_mut().filter(|last| start <= last.1 + 1) {
                Some(last) => last.1 = last.1.max(end),
                None => merged.push((start, end)),
            }
        }
        Vlan::Trunk(merged)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let wrong = || format!("'{text}' is not a VLAN from 0 to 4094, or a trunk's ranges such as 10-20,30");
        let id = |text: &str| input::integer_in(&text.into(), 0..=4094).map_err(|_| wrong());
        let parts = input::list(&text.into()).map_err(|_| wrong())?;
        match parts.as_slice() {
            [] => return Err(wrong()),
            [only] if !only.contains('-') => {
                return only
                    .to_lowercase()
                    .strip_prefix("pvlan")
                    .map_or_else(|| id(only).map(Vlan::Id), |rest| id(rest).map(Vlan::Private));
            }
            _ => {}
        }
        let range = |part: &String| {
            let (start, end) = part.split_once('-').unwrap_or((part, part));
            Some((id(start)?, id(end)?)).filter(|(start, end)| start <= end).ok_or_else(wrong)
        };
        Ok(Self::trunk(parts.iter().map(range).collect::<Result<_, _>>()?))
    }

    /// A trunk of one VLAN is written as a range, to tell it from a plain one.
    fn text(&self) -> String {
        match self {
            Vlan::Id(id) => id.to_string(),
            Vlan::Private(id) => format!("pvlan {id}"),
            Vlan::Trunk(ranges) => {
                let one = |(start, end): &(i64, i64)| {
                    if start == end && ranges.len() > 1 {
                        start.to_string()
                    } else {
                        format!("{start}-{end}")
                    }
                };
                Vec::from_iter(ranges.iter().map(one)).join(",")
            }
        }
    }
}

/// The one spelling of what someone wrote.
pub(super) fn spell(text: &str) -> Result<String, String> {
    Vlan::parse(text).map(|vlan| vlan.text())
}

/// From a port group's `defaultPortConfig`.
pub(super) fn read(ports: &Element) -> Option<Setting> {
    let held = ports.get("vlan")?;
    let number = |from: &Element, name: &str| from.text_at(name)?.trim().parse::<i64>().ok();
    let ranges: Vec<_> =
        held.all("vlanId").filter_map(|range| number(range, "start").zip(number(range, "end"))).collect();
    let vlan = match number(held, "pvlanId") {
        Some(id) => Vlan::Private(id),
        None if ranges.is_empty() => Vlan::Id(number(held, "vlanId")?),
        None => Vlan::trunk(ranges),
    };
    Some(Setting::Text(vlan.text()))
}

pub(super) fn element(value: &Setting) -> Result<Element, Refusal> {
    let range = |(start, end): (i64, i64)| {
        Element::node("vlanId", [Element::leaf("start", start), Element::leaf("end", end)])
    };
    let (class, parts) = match Vlan::parse(&value.to_string())
        .map_err(|error| Refusal::new(format!("vlan: {error}")))?
    {
        Vlan::Id(id) => ("VmwareDistributedVirtualSwitchVlanIdSpec", vec![Element::leaf("vlanId", id)]),
        Vlan::Private(id) => ("VmwareDistributedVirtualSwitchPvlanSpec", vec![Element::leaf("pvlanId", id)]),
        Vlan::Trunk(ranges) => {
            ("VmwareDistributedVirtualSwitchTrunkVlanSpec", ranges.into_iter().map(range).collect())
        }
    };
    Ok(Element::node("vlan", [Element::leaf("inherited", false)].into_iter().chain(parts)).typed(class))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn tidy(value: &Value) -> input::Result<String> {
        Type::Spelt(spell).parse(value, &Setting::Int(0)).map(|vlan| vlan.to_string())
    }

    #[test]
    fn each_vlan_has_one_spelling() {
        let spelt = [json!(21), json!(" 021"), json!(["30", "10 - 20", 21]), json!("5-5"), json!("PVLAN 7")]
            .map(|it| tidy(&it).unwrap());
        assert_eq!(spelt, ["21", "21", "10-21,30", "5-5", "pvlan 7"]);
        for wrong in [json!(4095), json!(-1), json!("20-10"), json!([]), json!("trunk")] {
            assert!(tidy(&wrong).unwrap_err().0.contains("0 to 4094"), "{wrong}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_trunk_is_read_back_with_the_vlans_that_it_was_given(ranges in proptest::collection::vec((0..30i64, 0..6i64), 1..5)) {
            let given = Value::from_iter(ranges.iter().map(|(start, length)| format!("{start}-{}", start + length)));
            let text = Setting::Text(tidy(&given).unwrap());
            prop_assert_eq!(read(&Element::node("ports", [element(&text).unwrap()])), Some(text.clone()));
            let Ok(Vlan::Trunk(merged)) = Vlan::parse(&text.to_string()) else { panic!("{text} is no trunk") };
            for id in 0..40 {
                let was_given = ranges.iter().any(|(start, length)| (*start..=start + length).contains(&id));
                prop_assert_eq!(merged.iter().any(|(start, end)| (*start..=*end).contains(&id)), was_given);
            }
        }
    }
}
