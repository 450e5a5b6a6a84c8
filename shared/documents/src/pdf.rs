use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use unpdf::{Block, Page, PageSelection, PageStreamOptions, ParseEvent, PdfParser};

use crate::{Document, Error, Request, Scan, table_row};

/// As many as a tool's result may show.
const MAX_SCANS: usize = 4;
const MAX_SCAN_BYTES: usize = 12 << 20;
/// A scanner may stamp a page with its name, a date or a number.
const MAX_STAMP_BYTES: usize = 100;

/// Some servers put a few bytes before the header. A note that only mentions it has no such end.
pub(crate) fn recognises(bytes: &[u8]) -> bool {
    let within = |part: Option<&[u8]>, mark: &[u8]| {
        part.is_some_and(|part| part.windows(mark.len()).any(|window| window == mark))
    };
    bytes.starts_with(b"%PDF-")
        || within(bytes.chunks(1024).next(), b"%PDF-") && bytes.trim_ascii_end().ends_with(b"%%EOF")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PdfSize {
    pub pages: u32,
    pub text_bytes: usize,
}

pub(crate) fn measure(bytes: &[u8], max_pages: u32) -> Result<PdfSize, Error> {
    let parser = open(bytes)?;
    let mut size = PdfSize { pages: parser.page_count(), text_bytes: 0 };
    if size.pages > max_pages {
        return Err(Error::TooLarge(format!("it has over {max_pages} pages")));
    }
    let options = PageStreamOptions { parallel: false, ..PageStreamOptions::default() };
    parser.for_each_page(options, |event| {
        if let ParseEvent::PageParsed(page) = event {
            size.text_bytes += blocks(&page).iter().map(String::len).sum::<usize>();
        }
        ControlFlow::Continue(())
    })?;
    Ok(size)
}

fn open(bytes: &[u8]) -> Result<PdfParser, Error> {
    let start = bytes.windows(5).position(|window| window == b"%PDF-").unwrap_or_default();
    let parser = PdfParser::from_bytes(bytes.split_at(start).1)?;
    if parser.page_count() == 0 {
        return Err(Error::damaged("no page can be found"));
    }
    Ok(parser)
}

pub(crate) fn read(bytes: &[u8], request: &Request) -> Result<Document, Error> {
    request.allow("a PDF", &["pages"])?;
    let parser = open(bytes)?;
    let (pages, note) = request.pages_of(parser.page_count() as usize, "page")?;
    let options = PageStreamOptions {
        pages: PageSelection::Range(*pages.start() as u32..=*pages.end() as u32),
        parallel: false,
        ..PageStreamOptions::default()
    };

    let (mut parts, mut fields, mut scanned) = (Vec::new(), Vec::new(), Vec::new());
    let (mut has_text, mut has_pictures, mut failure) = (false, false, None);
    parser.for_each_page(options, |event| {
        match event {
            ParseEvent::DocumentStart { form_fields, .. } => {
                let values = form_fields.iter().map(|field| (&field.name, field.display_value()));
                let filled = values.filter(|(_, value)| !value.is_empty());
                fields.extend(filled.map(|(name, value)| format!("{name}: {value}")));
            }
            ParseEvent::PageParsed(page) => {
                let mut lines = blocks(&page);
                has_text |= !lines.is_empty();
                has_pictures |= page.image_op_count > 0;
                let length: usize = lines.iter().map(String::len).sum();
                if page.image_op_count > 0 && length <= MAX_STAMP_BYTES {
                    scanned.push(page.number);
                }
                if let Some(loss) = loss(&page) {
                    failure = Some(Error::damaged(loss));
                    lines.push(format!("[Text is missing here: {loss}.]"));
                } else if lines.is_empty() && page.image_op_count > 0 {
                    lines.push("[This page has no text, only pictures.]".into());
                }
                parts.push(format!("--- Page {} ---", page.number));
                parts.extend(lines);
            }
            ParseEvent::PageFailed { page, error } => {
                parts.push(format!("--- Page {page} ---\n[This page is damaged.]"));
                failure = Some(error.into());
            }
            _ => {}
        }
        ControlFlow::Continue(())
    })?;

    let (mut notes, mut scans) = (vec![note], Vec::new());
    if request.scans {
        scans.extend(scanned.iter().take(MAX_SCANS).filter_map(|page| scan(&parser, *page)));
        let next = scanned.get(MAX_SCANS).filter(|_| !scans.is_empty());
        notes.extend(next.map(|page| format!("To see more pictures, use pages=\"{page}-\".")));
    }
    let is_blank = !has_text && scans.is_empty();
    if !fields.is_empty() {
        parts.push(format!("--- Form fields ---\n{}", fields.join("\n")));
    } else if is_blank && let Some(error) = failure.or(has_pictures.then_some(Error::NoText)) {
        return Err(error);
    }
    Ok(Document { text: parts.join("\n"), notes, scans, ..Document::default() })
}

/// The page's largest picture. Pictures are slow to unpack, so this is a pass of its own.
fn scan(parser: &PdfParser, page: u32) -> Option<Scan> {
    let options = PageStreamOptions {
        pages: PageSelection::Range(page..=page),
        extract_resources: true,
        parallel: false,
        ..PageStreamOptions::default()
    };
    let mut pictures = Vec::new();
    let pass = parser.for_each_page(options, |event| {
        if let ParseEvent::PageParsed(page) = event {
            pictures.extend(page.images.into_iter().map(|(_, picture)| picture));
        }
        ControlFlow::Continue(())
    });
    pass.ok()?;
    let side = |pixels: Option<u32>| u64::from(pixels.unwrap_or_default());
    let largest = pictures.into_iter().max_by_key(|it| side(it.width) * side(it.height))?;
    (largest.data.len() <= MAX_SCAN_BYTES).then_some(Scan { page, bytes: largest.data })
}

fn blocks(page: &Page) -> Vec<String> {
    let mut lines = Vec::new();
    for block in &page.elements {
        if let Block::Table(table) = block {
            let rows = table.rows.iter().map(|row| row.cells.iter().map(|cell| cell.plain_text()));
            lines.extend(rows.map(table_row));
        } else {
            let mut text = String::new();
            block.append_plain_text(&mut text);
            lines.extend((!text.trim().is_empty()).then_some(text));
        }
    }
    lines
}

fn loss(page: &Page) -> Option<&'static str> {
    if page.undecodable_content_streams > 0 {
        Some("a page's content cannot be unpacked")
    } else {
        (page.suppressed_text_runs > 0).then_some("a font does not say which letters it draws")
    }
}

impl From<unpdf::Error> for Error {
    fn from(error: unpdf::Error) -> Self {
        match error {
            unpdf::Error::Encrypted | unpdf::Error::InvalidPassword => Self::Encrypted,
            other => Self::damaged(other),
        }
    }
}
