//! Tells the kinds of Office file apart by their content.

mod numbering;
mod package;
mod slides;
mod word;
mod xml;

use std::io::Cursor;

use calamine::{Ods, OdsError, Reader, Sheets, Xls, XlsError, Xlsb, Xlsx};

use crate::table::workbook;
use crate::{Document, Error, Request};
use package::Package;

const OPEN_SPREADSHEET: &str = "application/vnd.oasis.opendocument.spreadsheet";

pub(crate) fn read_package(bytes: &[u8], request: &Request) -> Result<Document, Error> {
    let mut package = Package::open(bytes)?;
    let main = package.links("")?.of_kind("officeDocument").next().map(str::to_owned);
    let main = main.unwrap_or_default();
    let cursor = Cursor::new(bytes);
    let workbook = match main.split('/').next().unwrap_or_default() {
        "word" => return word::read(&mut package, &main, request),
        "ppt" => return slides::read(&mut package, &main, request),
        "xl" if main.ends_with(".bin") => Sheets::Xlsb(Xlsb::new(cursor).map_err(Error::damaged)?),
        "xl" => Sheets::Xlsx(Xlsx::new(cursor).map_err(Error::damaged)?),
        _ if package.part("mimetype")?.is_some_and(|kind| kind.starts_with(OPEN_SPREADSHEET)) => {
            Sheets::Ods(Ods::new(cursor).map_err(|error| match error {
                OdsError::Password => Error::Encrypted,
                other => Error::damaged(other),
            })?)
        }
        _ => {
            let cause = "it is a zip archive, but not a docx, pptx, xlsx, xlsb or ods file";
            return Err(Error::Unsupported(cause.into()));
        }
    };
    let is_xlsx = matches!(workbook, Sheets::Xlsx(_));
    workbook::read(workbook, is_xlsx && awaits_calculation(&package.required(&main)?), request)
}

/// Libraries write formulas without working them out, and ask Excel to do so on opening.
fn awaits_calculation(workbook: &str) -> bool {
    xml::parse(workbook).is_ok_and(|tree| {
        let settings = xml::at(tree.root_element(), &["calcPr"]);
        matches!(settings.and_then(|it| it.attribute("fullCalcOnLoad")), Some("1" | "true"))
    })
}

pub(crate) fn read_compound(bytes: &[u8], request: &Request) -> Result<Document, Error> {
    let has_stream = |name: &str| {
        let name: Vec<u8> = name.encode_utf16().flat_map(u16::to_le_bytes).collect();
        bytes.windows(name.len()).any(|window| window == name)
    };
    if has_stream("EncryptedPackage") {
        return Err(Error::Encrypted);
    }
    match Xls::new(Cursor::new(bytes)) {
        Ok(workbook) => workbook::read(Sheets::Xls(workbook), false, request),
        Err(XlsError::Password) => Err(Error::Encrypted),
        Err(_) if has_stream("WordDocument") || has_stream("PowerPoint Document") => {
            let cause = "it is in the old .doc or .ppt format; a docx, pptx or PDF would work";
            Err(Error::Unsupported(cause.into()))
        }
        Err(error) => Err(Error::damaged(error)),
    }
}
