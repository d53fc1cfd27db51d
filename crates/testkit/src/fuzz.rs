//! Damaged copies of good input. `FAULT_SEED` chooses them, and `FUZZ_CASES` says how many.

use serde_json::{Value, json};

/// What parsers trip over, with `|` between.
const TRAPS: &str = "\0|\u{feff}|\r\n|\n|\n\n|\t| |\"|'|\\|\\u|\\ud83d|ё|İ|ß|😀|語|\u{301}|\u{202e}|\u{1b}[|{|}|[|]|<|>|</|:|=|/|..|*|`|```|---|#|%|$|${|@|-|0|-1|.5|1e999|\
    99999999999999999999|9223372036854775807|<script>|](javascript:|data:|;base64,";

pub struct Fuzz(u64);

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

/// Each case has a generator of its own. A failure names its case.
pub fn cases(mut check: impl FnMut(&mut Fuzz)) {
    let seed = setting("FAULT_SEED", 1);
    for case in 0..setting("FUZZ_CASES", 200) {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&mut Fuzz(seed << 32 | case))));
        assert!(outcome.is_ok(), "case {case} of seed {seed} failed");
    }
}

impl Fuzz {
    /// For a test that awaits, and so cannot run inside `cases`.
    pub fn seeded(case: u64) -> Self {
        Self(setting("FAULT_SEED", 1) << 32 | case)
    }

    /// SplitMix64.
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % limit.max(1)
    }

    pub fn one_of<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }

    pub fn text(&mut self, samples: &[&str]) -> String {
        let (mut text, traps) = (self.one_of(samples).to_owned(), TRAPS.split('|').collect::<Vec<_>>());
        for _ in 0..=self.below(4) {
            let start = text.floor_char_boundary(self.below(text.len() + 1));
            let end = text.floor_char_boundary(start + self.one_of(&[0, 0, 1, 3, 12, 1000]));
            let other = self.one_of(samples);
            let piece = match self.below(5) {
                0 => String::new(),
                1 => text[start..end].repeat(3),
                2 => other[other.floor_char_boundary(self.below(other.len()))..].to_owned(),
                _ => self.one_of(&traps).repeat(self.one_of(&[1, 1, 1, 2, 70])),
            };
            text.replace_range(start..end, &piece);
        }
        text
    }

    /// With a few of its values replaced, by odd ones or by others of its own.
    pub fn json(&mut self, sample: &Value) -> Value {
        fn places(value: &Value, path: String, all: &mut Vec<String>) {
            match value {
                Value::Object(fields) => {
                    fields.iter().for_each(|(name, field)| places(field, format!("{path}/{name}"), all))
                }
                Value::Array(items) => {
                    items.iter().enumerate().for_each(|(index, item)| places(item, format!("{path}/{index}"), all))
                }
                _ => {}
            }
            all.push(path);
        }
        let odd = json!([
            null,
            true,
            -1,
            0,
            0.5,
            1e300,
            i64::MAX,
            i64::MIN,
            u64::MAX,
            "",
            "x",
            [],
            {},
            [null],
            [[]],
            "9999-12-31T23:59:59Z"
        ]);
        let (mut damaged, mut all) = (sample.clone(), Vec::new());
        places(sample, String::new(), &mut all);
        all.pop();
        for _ in 0..=self.below(all.len().min(8)) {
            let Some(place) = damaged.pointer_mut(&self.one_of(&all)) else { continue };
            *place = match (self.below(3), place.as_str()) {
                (0, Some(text)) => self.text(&[text]).into(),
                (1, _) => sample.pointer(&self.one_of(&all)).cloned().unwrap_or_default(),
                _ => self.one_of(odd.as_array().unwrap()),
            };
        }
        damaged
    }
}
