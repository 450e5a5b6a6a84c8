//! Tables, web pages and the XML inside Office files, with any range or pages asked of them.

#![no_main]

use dormouse_documents::{Extract, Request, WebPage, read};
use dormouse_fakes::documents::{docx, pptx, xlsx};
use dormouse_fuzz::{block_on, pick, splice};

const WORD: &str = r#"<w:p><w:pPr><w:pStyle w:val="Heading1"/><w:numPr><w:ilvl w:val="1"/><w:numId w:val="1"/></w:numPr></w:pPr><w:r><w:t>a</w:t><w:footnoteReference w:id="1"/></w:r></w:p><w:tbl><w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr><w:p><w:r><w:t>b</w:t></w:r></w:p></w:tc></w:tr></w:tbl>"#;
const SHEET: &str = r#"<row r="1"><c r="A1" s="1"><v>45000</v></c><c r="B1" s="2"><v>1.5</v></c><c r="C1" s="3"><v>0.25</v></c><c r="D1" t="inlineStr"><is><t>a</t></is></c><c r="E1"><f>A1+1</f><v>2</v></c></row>"#;
const PAGE: &str = r#"<title>a</title><main><h1>b</h1><p>c <a href="/d">e</a></p><table><tr><td colspan="2">f</td></tr></table><ol start="2"><li><pre>g</pre></li></ol></main>"#;

libfuzzer_sys::fuzz_target!(|input: (u8, u16, u8, Option<&str>, &[u8])| {
    let (kind, at, length, part, bytes) = input;
    let within = |sample: &str| splice(sample.as_bytes(), at, length, bytes);
    let text = |sample| String::from_utf8_lossy(&within(sample)).into_owned();
    let (part, whole) = (part.map(str::to_owned), Request::default());
    let (file, request) = match kind % 5 {
        0 => (bytes.to_vec(), Request { range: part, ..whole }),
        1 => (xlsx(&[("a", &text(SHEET))]), Request { range: part, ..whole }),
        2 => (docx(&text(WORD), &[]), whole),
        3 => (pptx(&[["a", &text("b"), "c"]]), Request { pages: part, ..whole }),
        _ => {
            let extract = *pick(&[Extract::Markdown, Extract::Text, Extract::Full], kind / 5);
            let page =
                WebPage { url: "https://example.com/".parse().unwrap(), charset: part, extract };
            (within(PAGE), Request { web_page: Some(page), ..whole })
        }
    };
    drop(block_on(read(file, request)));
});
