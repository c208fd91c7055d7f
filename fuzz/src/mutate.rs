//! Changing JSON by its values. Most changes to its bytes make it no JSON, and reach nothing.

use fastrand::Rng;
use libfuzzer_sys::{fuzz_mutator, fuzzer_mutate};
use serde_json::{Value, json};

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut rng = Rng::with_seed(seed.into());
    if rng.u8(..4) > 0
        && let Ok(mut root @ Value::Object(_)) = serde_json::from_slice(&data[..size])
    {
        change(&mut root, &mut rng);
        let text = root.to_string();
        if text.len() <= max_size {
            data[..text.len()].copy_from_slice(text.as_bytes());
            return text.len();
        }
    }
    fuzzer_mutate(data, size, max_size)
});

/// Changes one value, often with a name or a value from elsewhere in `root`.
fn change(root: &mut Value, rng: &mut Rng) {
    let mut places = Vec::new();
    list_places(root, String::new(), "", &mut places);
    let mut any_place = || &places[rng.usize(..places.len())];
    let (place, source, name) = (&any_place().0, &any_place().0, any_place().1.clone());
    let copy = root.pointer(source).unwrap().clone();
    let value = root.pointer_mut(place).unwrap();
    match (rng.u8(..7), &mut *value) {
        (0 | 1, Value::Object(members)) => drop(members.insert(name, copy)),
        (0 | 1, Value::Array(items)) => items.push(copy),
        (0..=2, Value::String(text)) => *text = mutated(text),
        (2, Value::Object(members)) => members.retain(|_, _| rng.u8(..4) > 0),
        (3, Value::Object(members)) => drop(members.insert(mutated(&name), copy)),
        (3, _) => *value = json!([value.take()]),
        (4, _) => *value = json!({ name: value.take() }),
        (5, _) => *value = copy,
        _ => {
            let simple = json!([null, true, false, 0, -1, 0.5, 1e300, "", [], {}]);
            *value = rng.choice(simple.as_array().unwrap()).unwrap().clone();
        }
    }
}

/// The JSON pointer and the name of each value.
fn list_places(value: &Value, pointer: String, name: &str, places: &mut Vec<(String, String)>) {
    for (name, member) in value.as_object().into_iter().flatten() {
        let step = name.replace('~', "~0").replace('/', "~1");
        list_places(member, format!("{pointer}/{step}"), name, places);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        list_places(item, format!("{pointer}/{index}"), name, places);
    }
    places.push((pointer, name.to_owned()));
}

fn mutated(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let max_size = text.len() + 16;
    bytes.resize(max_size, 0);
    let size = fuzzer_mutate(&mut bytes, text.len(), max_size);
    String::from_utf8_lossy(&bytes[..size]).into_owned()
}
