//! XLSX workbooks.

use super::tables::{ROWS, rows};
use super::{import, refuses, texts};
use crate::support::{Sandbox, zip};

/// Writes `t.xlsx`, whose sheets have these attributes and rows. Style 1 is a date, and style 2 has three digits.
fn workbook(sandbox: &Sandbox, shared: &str, sheets: &[(&str, String)]) {
    let link = |id: &str, kind: &str| format!(r#"<Relationship Id="{id}" Type="http://x/{kind}" Target="{id}.xml"/>"#);
    let (mut listed, mut links) = (String::new(), link("shared", "sharedStrings") + &link("styles", "styles"));
    let styles = r#"<numFmts><numFmt numFmtId="164" formatCode="000"/></numFmts><cellStyleXfs><xf numFmtId="14"/></cellStyleXfs>
        <cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/></cellXfs>"#;
    let mut parts = vec![("shared".to_owned(), shared.to_owned()), ("styles".to_owned(), styles.to_owned())];
    for (number, (attributes, rows)) in sheets.iter().enumerate() {
        listed += &format!(r#"<sheet {attributes} r:id="sheet{number}"/>"#);
        links += &link(&format!("sheet{number}"), "worksheet");
        parts.push((format!("sheet{number}"), format!("<sheetData>{rows}</sheetData>")));
    }
    parts.push(("workbook".to_owned(), listed));
    let mut files =
        Vec::from_iter(parts.into_iter().map(|(name, xml)| (format!("xl/{name}.xml"), format!("<root>{xml}</root>"))));
    files.extend([("xl/_rels/workbook.xml.rels".into(), links), ("[Content_Types].xml".into(), String::new())]);
    sandbox.write("t.xlsx", zip(&files));
}

/// Rows of texts, with `|` between their cells.
fn inline(rows: &[&str]) -> String {
    let cell = |text: &str| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#);
    rows.iter().map(|row| format!("<row>{}</row>", String::from_iter(row.split('|').map(cell)))).collect()
}

#[test]
fn a_workbook_gives_the_rows_of_its_csv() {
    let sandbox = Sandbox::new();
    let shared =
        "<si><r><t>Caf&#233;, </t></r><r><t>&quot;Zum Tee&quot;_x000D_\nopens at 9</t></r><rPh><t>カ</t></rPh></si>
        <si><t>food, hours</t></si>";
    let data = r#"<row r="4"><c r="B4"><v>1.0</v></c><c r="C4" t="s"><v>0</v></c><c r="D4" t="s"><v>1</v></c>
        <c r="E4" s="1"><v>46053</v></c><c r="F4" t="str"><f>LOWER("SOON")</f><v>soon</v></c></row>
        <row r="9"><c r="B9" s="2"><v>7</v></c><c r="C9" t="inlineStr"><is><t>Refunds take five days</t></is></c><c r="G9" s="1"/></row>"#;
    let table = inline(&["Shop", "|id|text|tags|created_at|Due Date"]) + data;
    let hidden = (r#"name="Old" state="hidden""#, inline(&["id|text", "1|old"]));
    workbook(
        &sandbox,
        shared,
        &[(r#"name="Read me""#, inline(&["Notes", "Ask first"])), (r#"name="Data""#, table), hidden],
    );
    assert_eq!(import(&sandbox, "csv t.xlsx"), "imported=2 not_imported=3");
    assert_eq!(rows(&sandbox), ROWS);
    refuses(&sandbox, "markdown t.xlsx", "wrong_source", "--from csv");
}

#[test]
fn each_sheet_is_a_source_of_its_own() {
    let sandbox = Sandbox::new();
    let write = |first: &str, text: &str| {
        workbook(
            &sandbox,
            "",
            &[(first, inline(&["id|text", "1|tea"])), (r#"name="Food""#, inline(&["id|text", text]))],
        );
    };
    write(r#"name="Drinks""#, "1|bread");
    refuses(&sandbox, "csv t.xlsx", "wrong_source", r#""Drinks", "Food": name one of them with --sheet"#);
    assert_eq!(import(&sandbox, "csv t.xlsx --sheet drinks"), "imported=1");
    assert_eq!(import(&sandbox, "csv t.xlsx --sheet Food --prune"), "imported=1");
    write(r#"name="Renamed""#, "1|rice");
    assert_eq!(import(&sandbox, "csv t.xlsx --sheet Food --prune"), "imported=1 updated=1");
    assert_eq!(import(&sandbox, "csv t.xlsx --sheet Renamed"), "skipped_dupes=1");
    assert_eq!(texts(&sandbox, "t.db"), ["rice", "tea"]);
}

#[test]
fn a_cell_without_a_value_is_no_text() {
    let sandbox = Sandbox::new();
    for (cell, reason, words) in [
        (r#"<c t="e"><v>#REF!</v></c>"#, "invalid_record", "formula"),
        ("<c><f>A1</f><v/></c>", "invalid_record", "formula"),
        (r#"<c t="s"><v>5</v></c>"#, "damaged_source", "not there"),
        (r#"<c r="ZZZZ2"><v>5</v></c>"#, "damaged_source", "last column"),
        ("<c><v>&lol;</v></c>", "damaged_source", "entity"),
    ] {
        workbook(&sandbox, "", &[(r#"name="A""#, format!("{}<row>{cell}</row>", inline(&["text"])))]);
        refuses(&sandbox, "csv t.xlsx", reason, words);
    }
    sandbox.write("t.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1");
    refuses(&sandbox, "csv t.xlsx", "wrong_source", "password");
}
