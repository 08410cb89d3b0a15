//! Bytes that the formats fix. Every expected value was written by HotMem 0.2.6 or by Python's `json`.

use crate::support::{Sandbox, fact, sha256};

/// How each format spells a metadata value.
fn spelled(json: &str) -> [String; 3] {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", format!(r#"{{"identifier": "a", "fact_text": "b", "metadata": {{"v": {json}}}}}"#));
    sandbox.ok("hydrate --file in.jsonl --db brain.db");
    sandbox.ok("snapshot --db brain.db --file package --package");
    sandbox.ok("snapshot --db brain.db --file v2");
    let between =
        |text: String, start: &str, end: &str| text.split_once(start).unwrap().1.rsplit_once(end).unwrap().0.to_owned();
    [
        between(sandbox.read("package/memories.jsonl"), "{\"v\":", "},\"namespace\""),
        between(sandbox.read("v2/memories.jsonl"), "{\"v\": ", "}, \"namespace\""),
        between(sandbox.column("brain.db", "SELECT metadata_json FROM memories").remove(0), "{\"v\": ", "}"),
    ]
}

#[test]
fn numbers() {
    let given = "[1.00, 1e2, -0.0, -0, 0.0001, 0.00001, -0.000012, 15e-8, 1e15, 1E16, 123456789012345678.0, 4.9e-324, 1e-999, 2.98023223876953125e-8, 1.5e300, -123456789012345678901234567890]";
    let wanted = "[1.0,100.0,-0.0,0,0.0001,1e-05,-1.2e-05,1.5e-07,1000000000000000.0,1e+16,1.2345678901234568e+17,5e-324,0.0,2.9802322387695312e-08,1.5e+300,-123456789012345678901234567890]";
    assert_eq!(spelled(given)[0], wanted);
}

#[test]
fn strings() {
    let ascii = r#""\u0000\b\t\n\f\r\u001f\"\\/\u007f\u00e9\u2028\ud83d\ude00""#;
    let raw = "\"\\u0000\\b\\t\\n\\f\\r\\u001f\\\"\\\\/\u{7f}é\u{2028}😀\"";
    assert_eq!(spelled(r#""\u0000\u0008\t\u000A\f\r\u001F\"\\\/\u007Fé\u2028\uD83D\uDE00""#), [raw, ascii, ascii]);
}

#[test]
fn keys_sort_by_code_point_and_the_last_repeat_wins() {
    let wanted = [
        "{\"a\":{\"x\":[],\"y\":{}},\"b\":3,\"\u{ffff}\":1,\"😀\":0}",
        r#"{"a": {"x": [], "y": {}}, "b": 3, "\uffff": 1, "\ud83d\ude00": 0}"#,
        r#"{"\ud83d\ude00": 0, "b": 3, "\uffff": 1, "a": {"y": {}, "x": []}}"#,
    ];
    assert_eq!(spelled(r#"{"😀": 0, "b": 2, "\uffff": 1, "a": {"y": { }, "x": [ ]}, "\u0062": 3}"#), wanted);
}

#[test]
fn the_hash_embedding() {
    let sandbox = Sandbox::new();
    let texts = ["a", "abc", "Hello, World", "İSTANBUL ΟΔΟΣ 😀"];
    sandbox.store(
        "brain.db",
        &Vec::from_iter((0..).zip(texts).map(|(id, text): (u8, _)| fact(&id.to_string(), "x", text))),
    );
    let vectors = sandbox.column("brain.db", "SELECT hex(embedding) FROM memories ORDER BY id");
    let vectors = Vec::from_iter(vectors.iter().map(|hex| const_hex::decode(hex).unwrap()));
    let unit = |bucket: usize| [vec![0; 4 * bucket], 1_f32.to_le_bytes().into(), vec![0; 4 * (63 - bucket)]].concat();
    assert_eq!(vectors[..2], [unit(33), unit(50)]);
    assert_eq!([&sha256(&vectors[2])[..16], &sha256(&vectors[3])[..16]], ["8244fe0bb00ffec3", "c67e7ae3d91c0b5d"]);
}
