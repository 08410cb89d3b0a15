//! CSV and TSV, in and out.

use serde_json::json;

use super::{cell, command, import, refuses, texts};
use crate::support::{Sandbox, fact, with};

const TABLE: &str = "id,text,tags,created_at,Due Date\n\
    1,\"Café, \"\"Zum Tee\"\"\nopens at 9\",\"food, hours\",2026-01-31,soon\n\
    007,Refunds take five days,,,\n";

pub fn rows(sandbox: &Sandbox) -> Vec<String> {
    let created = "iif(created_at < '2026-02', created_at, 'now')";
    sandbox.column(
        "t.db",
        &format!(
            "SELECT concat_ws('|', identifier, fact_text, tags, {created}, metadata_json) FROM memories ORDER BY 1"
        ),
    )
}

pub const ROWS: [&str; 2] = [
    "007|Refunds take five days|[]|now|{}",
    "1|Café, \"Zum Tee\"\nopens at 9|[\"food\", \"hours\"]|2026-01-31T00:00:00Z|{\"due_date\": \"soon\"}",
];

#[test]
fn a_table_gives_the_same_rows_however_it_was_saved() {
    let separated = |separator: &str| TABLE.replace(", ", "\0").replace(',', separator).replace('\0', ", ");
    let variants = [
        TABLE.to_owned(),
        format!("\u{feff}{}", TABLE.replace('\n', "\r\n")),
        TABLE.replace('\n', "\r").trim_end().to_owned(),
        TABLE.replace(" five", "\u{a0}five"),
        TABLE.replace('é', "e\u{301}"),
        TABLE.replace("id,text,tags,created_at,Due Date", " ID ,Text,TAGS,Created At,due_date"),
        separated("\t"),
        separated(" , "),
        format!("sep=;\n{}", separated(";")),
        format!("Notes\n\nExported,today\n{TABLE},,,,\n  \nTotal,,,,12\n"),
        format!("{TABLE}{TABLE}"),
        TABLE.replace("2026-01-31", "31.01.2026"),
        TABLE.replace("2026-01-31", "\"January 31, 2026 12:00 AM\""),
    ];
    let utf16 = Vec::from_iter(format!("\u{feff}{}", separated("\t")).encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in variants.map(String::into_bytes).into_iter().chain([utf16]) {
        let sandbox = Sandbox::new();
        sandbox.write("t.csv", &bytes);
        import(&sandbox, "csv t.csv");
        assert_eq!(rows(&sandbox), ROWS, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn what_has_two_readings_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    for (table, reason, line, words) in [
        (&b"Question,Answer\nWhy?,note\n"[..], "unknown_column", 1, "--text-column"),
        (b"text,content\na,b\n", "unknown_column", 1, r#""text" and "content""#),
        (b"id,key,text\n1,2,a\n", "unknown_column", 1, "--key-column"),
        (b"text,Text\na,b\n", "unknown_column", 1, "rename one"),
        (b"text,tags\nTea, not coffee,drinks\n", "invalid_record", 2, "put quotes"),
        (b"id,text,tags\n1,two\nlines,a\n", "invalid_record", 2, "2 of the header's 3"),
        (b"id,text\n1,a\n2,\"cut\n3,b\n", "damaged_source", 3, "never closed"),
        (b"id,text\n1,\"stray\n2,\"b\"\n", "damaged_source", 2, "never closed"),
        (b"id,text\n1,caf\xe9\n", "damaged_source", 2, "UTF-8"),
        (b"id,text\n1,a\n1,b\n", "duplicate_id", 3, "id"),
        (b"text,created_at\na,01/02/2026\n", "invalid_record", 2, "--date-format"),
        (b"text,created_at\na,46024\n", "invalid_record", 2, "--date-format"),
    ] {
        sandbox.write("t.csv", table);
        assert_eq!(refuses(&sandbox, "csv t.csv", reason, words)["line"], line, "{words}");
    }
    refuses(&sandbox, "csv t.csv --tags-column labels", "unknown_column", "no column \"labels\"");
}

#[test]
fn a_single_column_may_have_a_title() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "# Exported today\nShopping\n\nnote\n\ntea\ntext\n");
    assert_eq!(import(&sandbox, "csv t.csv"), "imported=2 not_imported=2");
    assert_eq!(texts(&sandbox, "t.db"), ["tea", "text"]);
}

#[test]
fn flags_say_which_column_is_which() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.tsv",
        "No\tQuestion\tAnswer\tTopic\tCustomer\tOn\tid\n7\tWhy?\t\"Yes\" he said\ta; b\tann\t01/02/2026 9:30\tx\n",
    );
    let flags = "--text-column answer --summary-column Question --key-column no --tags-column Topic \
        --namespace-column Customer --created-column On --date-format %d/%m/%Y";
    import(&sandbox, &format!("csv t.tsv {flags}"));
    let row = cell(
        &sandbox,
        "\"Yes\" he said",
        "concat_ws('|', identifier, fact_summary, tags, namespace, created_at, metadata_json)",
    );
    assert_eq!(row, r#"7|Why?|["a", "b"]|ann|2026-02-01T09:30:00Z|{"id": "x"}"#);
}

#[test]
fn importing_again_updates_by_key_or_else_by_text() {
    let sandbox = Sandbox::new();
    sandbox.write("keyed.csv", "id,user_id,text\n1,ann,tea\n1,bob,milk\n2,ann,juice\n");
    assert_eq!(import(&sandbox, "csv keyed.csv"), "imported=3");
    sandbox.write("keyed.csv", "text,user_id,id\nmilk,bob,1\ncoffee,ann,1\n");
    assert_eq!(import(&sandbox, "csv keyed.csv --prune"), "imported=1 skipped_dupes=1 updated=1 pruned=1");

    sandbox.write("plain.csv", "note,tags\nwater,a\nsoda,a\nsoda,b\n");
    assert_eq!(import(&sandbox, "csv plain.csv"), "imported=3");
    sandbox.write("plain.csv", "note,tags\nsoda,b\ncocoa,a\nsoda,a\nwater,c\n");
    assert_eq!(import(&sandbox, "csv plain.csv"), "imported=2 skipped_dupes=2 updated=1");
    assert_eq!(cell(&sandbox, "water", "tags"), r#"["c"]"#);
}

#[test]
fn an_export_holds_no_formula_and_imports_back() {
    let sandbox = Sandbox::new();
    let risky =
        ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "00123", "'quoted", " two\r\nlines ", "e\u{301}, \"b\"", "Total"];
    let record = |(number, text): (usize, &&str)| {
        let more = json!({"namespace": text, "fact_summary": format!("a;{text}"), "tags": [text.trim(), "x, y"],
            "metadata": {"big": 12345678901234567890_u64, "t": text}, "ttl_seconds": 60, "promotion_state": "ARCHIVED"});
        with(fact(&format!("{number}e5"), text, text), more)
    };
    sandbox.store("brain.db", &Vec::from_iter(risky.iter().enumerate().map(record)));
    sandbox.ok("export --to csv --db brain.db --out out.csv");
    let exported = sandbox.read("out.csv");
    assert!(exported.starts_with("\u{feff}\"text\",\"id\",") && exported.contains("\r\n\"'=1+1\",\"'0e5\",\"'=1+1\","));
    for start in ["\"=", "\"+", "\"-", "\"@", ";=", ";+", ";-", ";@", "\"00123"] {
        assert!(!exported.replace("\"\"", "").contains(start), "{start} in {exported}");
    }
    import(&sandbox, "csv out.csv");
    let all =
        "SELECT json_array(namespace, identifier, fact_text, fact_summary, json(tags), json(metadata_json), created_at,
        ttl_seconds, promotion_state) FROM memories ORDER BY 1";
    assert_eq!(sandbox.column("t.db", all), sandbox.column("brain.db", all));
    assert_eq!(sandbox.ok("import --from csv --db out.csv --target brain.db")["imported"], 0);
}

#[test]
fn an_export_replaces_no_table_that_someone_has_saved() {
    let (sandbox, export) = (Sandbox::new(), "export --to csv --db brain.db --out out.csv");
    sandbox.store("brain.db", &[fact("a", "drink", "tea")]);
    sandbox.ok(export);
    sandbox.ok(export);
    sandbox.write("out.csv", "identifier,text,my remark\ndrink,tea,keep this\n");
    sandbox.refuses(export, "output_occupied");
    sandbox.ok(&format!("{export} --overwrite"));
    assert_eq!(sandbox.run(&export.replace("out.csv", "out.xlsx")).code, Some(2));
    sandbox.ok(&command("csv out.csv"));
    assert_eq!(texts(&sandbox, "t.db"), ["tea"]);
}
