//! What a request carries.

use bashkit::BuiltinContext;
use dormouse_core::text;
use url::form_urlencoded::byte_serialize;

use super::Failure;
use super::options::{Data, Options};

#[derive(Default)]
pub(super) struct Body {
    pub bytes: Vec<u8>,
    pub content_type: Option<String>,
    /// What it makes of a request that names no method.
    pub method: Option<&'static str>,
}

pub(super) async fn of(options: &Options, shell: &BuiltinContext<'_>) -> Result<Body, Failure> {
    if let Some(file) = &options.upload_file {
        return Ok(Body {
            bytes: read(file, shell).await?,
            content_type: None,
            method: Some("PUT"),
        });
    }
    if !options.form.is_empty() {
        return form(&options.form, shell).await;
    }
    if options.pieces.is_empty() {
        return Ok(Body::default());
    }
    let mut pieces = Vec::new();
    for (kind, value) in &options.pieces {
        pieces.push(piece(*kind, value, shell).await?);
    }
    let (joint, content_type) = match options.json.is_empty() {
        true => ("&", "application/x-www-form-urlencoded"),
        false => ("", "application/json"),
    };
    let bytes = pieces.join(joint.as_bytes());
    Ok(Body { bytes, content_type: Some(content_type.into()), method: Some("POST") })
}

async fn piece(kind: Data, value: &str, shell: &BuiltinContext<'_>) -> Result<Vec<u8>, Failure> {
    match (kind, value.strip_prefix('@')) {
        (Data::Encoded, _) => {
            let (name, content) = match (value.split_once('='), value.split_once('@')) {
                (Some((name, content)), _) => (name, content.into()),
                (None, Some((name, file))) => (name, read(file, shell).await?),
                (None, None) => ("", value.into()),
            };
            let equals = if name.is_empty() { "" } else { "=" };
            Ok(format!("{name}{equals}{}", String::from_iter(byte_serialize(&content))).into())
        }
        (Data::Raw, _) | (_, None) => Ok(value.into()),
        (_, Some(file)) => {
            let mut bytes = read(file, shell).await?;
            bytes.retain(|byte| kind == Data::Binary || !b"\r\n".contains(byte));
            Ok(bytes)
        }
    }
}

/// Each field is `name=text`, `name=<file` or `name=@file[;type=TYPE][;filename=NAME]`.
async fn form(fields: &[String], shell: &BuiltinContext<'_>) -> Result<Body, Failure> {
    let quoted = |name: &str| name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    let mut parts = Vec::new();
    for field in fields {
        let (name, value) = field.split_once('=').ok_or((2, "-F takes name=value".to_owned()))?;
        let mut head = format!("Content-Disposition: form-data; name=\"{}\"", quoted(name));
        let content = if let Some(upload) = value.strip_prefix('@') {
            let file = upload.split(';').next().unwrap_or_default();
            let setting = |key| upload.split(';').find_map(|part| part.strip_prefix(key));
            let shown = setting("filename=").or(file.rsplit('/').next()).unwrap_or_default();
            let guessed = mime_guess::from_path(file).first_or_octet_stream();
            let kind = quoted(setting("type=").unwrap_or(guessed.as_ref()));
            head += &format!("; filename=\"{}\"\r\nContent-Type: {kind}", quoted(shown));
            read(file, shell).await?
        } else if let Some(file) = value.strip_prefix('<') {
            read(file, shell).await?
        } else {
            value.into()
        };
        parts.push([head.as_bytes(), b"\r\n\r\n", &content, b"\r\n"].concat());
    }
    // No part can hold the digest of them all.
    let boundary = text::digest(parts.concat());
    let line = format!("--{boundary}\r\n").into_bytes();
    let end = format!("--{boundary}--\r\n").into_bytes();
    let bytes = [&line[..], &parts.join(&line[..]), &end].concat();
    let content_type = Some(format!("multipart/form-data; boundary={boundary}"));
    Ok(Body { bytes, content_type, method: Some("POST") })
}

async fn read(file: &str, shell: &BuiltinContext<'_>) -> Result<Vec<u8>, Failure> {
    if file == "-" {
        return Ok(shell.stdin_bytes().unwrap_or_default().to_vec());
    }
    let read = shell.fs.read_file(&shell.cwd.join(file)).await;
    read.map_err(|error| (26, format!("cannot read {file}: {error}")))
}
