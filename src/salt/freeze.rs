//! The switches in pillar and grains by which a site stops its minions from changing, read as a minion reads them.

use serde_json::Value;

use super::data::truthy;
use super::matcher::Glob;

/// The one function that a blackout always allows, since it is the way out of one.
const WAY_OUT: &str = "saltutil.refresh_pillar";

/// In milliseconds.
const EXPECTED_BACK: i64 = 300_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Freeze {
    /// Where `test: True` stands.
    test: Option<&'static str>,
    blackouts: Vec<Blackout>,
    /// The grain `state_runs_disabled`, which `state.disable` keeps.
    disabled: Vec<String>,
    /// Until when, in Unix milliseconds, a switch that has gone from pillar still counts.
    expected_back: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
struct Blackout {
    source: &'static str,
    whitelist: Value,
}

impl Freeze {
    pub fn of(pillar: &Value, grains: &Value) -> Self {
        // The first place that has the key decides, and only a real boolean counts.
        let places = [("grains", grains), ("pillar", pillar), ("pillar", &pillar["master"])];
        let test = places.into_iter().find_map(|(source, data)| Some((source, data.get("test")?)));
        let blackouts = [("pillar", pillar), ("grains", grains)]
            .into_iter()
            .filter(|(_, data)| truthy(&data["minion_blackout"]))
            .map(|(source, data)| Blackout { source, whitelist: data["minion_blackout_whitelist"].clone() });
        let disabled = grains["state_runs_disabled"].as_array().into_iter().flatten();
        Self {
            test: test.filter(|(_, value)| **value == true).map(|(source, _)| source),
            blackouts: blackouts.collect(),
            disabled: disabled.filter_map(Value::as_str).map(Into::into).collect(),
            expected_back: None,
        }
    }

    /// For mending, where `self` was read from `pillar` and follows `before`. A switch that is simply gone may be in
    /// a file that is half saved, so it counts for a while yet. One that is set to false ends at once.
    pub fn following(self, before: Option<&Freeze>, pillar: &Value, now: i64) -> Self {
        let Some(before) = before else { return self };
        let had_pillars =
            before.test == Some("pillar") || before.blackouts.iter().any(|it| it.source == "pillar");
        let is_said = [&pillar["test"], &pillar["master"]["test"], &pillar["minion_blackout"]]
            .iter()
            .any(|it| it.is_boolean());
        let expected_back = if had_pillars { Some(now + EXPECTED_BACK) } else { before.expected_back };
        Self { expected_back: expected_back.filter(|until| *until > now && !is_said), ..self }
    }

    /// As [`Freeze::reason`], for what nobody has asked for.
    pub fn reason_not_to_mend(&self, now: i64) -> Option<String> {
        self.reason().or_else(|| {
            let until = crate::store::time(self.expected_back.filter(|until| *until > now)?);
            Some(format!("its freeze has gone from pillar, and counts until {until}; set the key to False to end it now"))
        })
    }

    /// Why nothing may write to the object unless a job that is aimed at it overrides the switch.
    pub fn reason(&self) -> Option<String> {
        let blackout =
            self.blackouts.first().map(|it| format!("`minion_blackout` is set in its {}", it.source));
        blackout.or_else(|| self.test.map(|source| format!("`test: True` is set in its {source}"))).or_else(
            || {
                let by = self.disabled_by("highstate")?;
                Some(format!("its highstate is disabled; run `state.enable {by}` on it"))
            },
        )
    }

    /// Whether a state run that is given no `test` argument is a dry run.
    pub fn is_dry_run(&self) -> bool {
        self.test.is_some()
    }

    /// Whether a job that calls `function` is refused. Pillar and grains each have their own whitelist.
    pub fn blacks_out(&self, function: &str) -> bool {
        function != WAY_OUT && self.blackouts.iter().any(|blackout| !blackout.allows(function))
    }

    /// The entry of `state_runs_disabled` that covers `name`: an SLS that a job names, or `highstate`.
    pub fn disabled_by(&self, name: &str) -> Option<&str> {
        let covers = |entry: &&String| match entry.contains(".*") {
            true => name.split_once('.').map(|(module, _)| module) == entry.split('.').next(),
            false => *entry == name,
        };
        self.disabled.iter().find(covers).map(String::as_str)
    }

    /// The entry of `state_runs_disabled` that covers a state function such as `vmware_esxi.ntp_config`.
    pub fn disables_function(&self, function: &str) -> Option<&str> {
        self.disabled.iter().find(|entry| Glob::new(entry).matches(function)).map(String::as_str)
    }

    pub fn disabled(&self) -> &[String] {
        &self.disabled
    }
}

impl Blackout {
    /// Python's `in`.
    fn allows(&self, function: &str) -> bool {
        match &self.whitelist {
            Value::Array(names) => names.iter().any(|name| name == function),
            Value::Object(names) => names.contains_key(function),
            Value::String(names) => names.contains(function),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_place_that_has_test_decides_and_only_true_counts() {
        for (pillar, grains, dry) in [
            (json!({"test": true}), json!({}), true),
            (json!({}), json!({"test": true}), true),
            (json!({"master": {"test": true}}), json!({}), true),
            (json!({"test": true}), json!({"test": false}), false),
            (json!({"test": "True"}), json!({}), false),
            (json!({"test": {"url": "x"}, "master": "salt"}), json!(null), false),
        ] {
            let freeze = Freeze::of(&pillar, &grains);
            assert_eq!((freeze.is_dry_run(), freeze.reason().is_some()), (dry, dry), "{pillar} {grains}");
        }
    }

    #[test]
    fn a_function_must_be_on_the_whitelist_of_each_blackout() {
        let pillar =
            json!({"minion_blackout": "yes", "minion_blackout_whitelist": ["test.ping", "test.echo"]});
        let one = Freeze::of(&pillar, &json!({"minion_blackout_whitelist": ["state.apply"]}));
        assert!(!one.blacks_out("test.echo") && one.blacks_out("state.apply"));
        assert_eq!(one.reason().unwrap(), "`minion_blackout` is set in its pillar");
        let both =
            Freeze::of(&pillar, &json!({"minion_blackout": 1, "minion_blackout_whitelist": "test.ping"}));
        assert!(both.blacks_out("test.echo") && !both.blacks_out("test.ping") && !both.blacks_out(WAY_OUT));
        assert_eq!(Freeze::of(&json!({"minion_blackout": false}), &json!({})), Freeze::default());
    }

    #[test]
    fn a_freeze_that_is_simply_gone_holds_mending_for_a_while() {
        let after = |before: &Freeze, pillar: Value, now| {
            Freeze::of(&pillar, &json!({})).following(Some(before), &pillar, now)
        };
        let frozen = Freeze::of(&json!({"test": true}), &json!({}));
        let gone = after(&after(&frozen, json!({}), 0), json!({}), 1000);
        assert!(gone.reason().is_none() && gone.reason_not_to_mend(EXPECTED_BACK - 1).is_some());
        assert_eq!(gone.reason_not_to_mend(EXPECTED_BACK), None);
        assert_eq!(after(&gone, json!({"test": false}), 2000).reason_not_to_mend(2000), None);
    }

    #[test]
    fn an_entry_disables_its_own_name_or_all_below_it() {
        let freeze = Freeze::of(&json!({}), &json!({"state_runs_disabled": ["ntp", "esxi.*"]}));
        let found = ["ntp", "ntp.client", "esxi", "esxi.ssh"].map(|name| freeze.disabled_by(name));
        assert_eq!((found, freeze.reason()), ([Some("ntp"), None, None, Some("esxi.*")], None));
        assert!(Freeze::of(&json!({}), &json!({"state_runs_disabled": ["highstate"]})).reason().is_some());
    }
}
