//! A connection to a mail server: through the channel's proxy, if any, and with TLS.

use std::fmt::Debug;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dormouse_config::{MailAccount, MailSecurity, MailServer};
use dormouse_core::ports::SendError;
use dormouse_core::text;
use percent_encoding::percent_decode_str;
use rustls_platform_verifier::BuilderVerifierExt;
use secrecy::ExposeSecret;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{self, ClientConfig};
use url::Url;

const MAX_PROXY_REPLY_BYTES: usize = 8 << 10;

pub(super) trait Stream: AsyncRead + AsyncWrite + Debug + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Debug + Send + Sync + Unpin> Stream for T {}

pub(super) type Socket = Box<dyn Stream>;

/// Nothing has been sent, and another try may work.
pub(super) fn later(server: &MailServer, cause: impl ToString) -> SendError {
    SendError::Later { reason: describe(server, cause), after: None }
}

pub(super) fn describe(server: &MailServer, cause: impl ToString) -> String {
    format!("{}:{}: {}", server.host, server.port, text::one_line(&cause.to_string(), 200))
}

/// The caller sets the time limit, and does STARTTLS.
pub(super) async fn open(account: &MailAccount, server: &MailServer) -> Result<Socket, SendError> {
    let connect = async {
        let socket: Socket = match &account.proxy {
            // What is not encrypted stays on this machine.
            Some(proxy) if server.security != MailSecurity::None => {
                tunnel(proxy.expose_secret(), server).await?
            }
            _ => Box::new(TcpStream::connect((&*server.host, server.port)).await?),
        };
        match server.security {
            MailSecurity::Tls => secure(socket, &server.host).await,
            MailSecurity::StartTls | MailSecurity::None => Ok(socket),
        }
    };
    connect.await.map_err(|error: io::Error| later(server, error))
}

async fn secure(socket: Socket, host: &str) -> io::Result<Socket> {
    static CONFIG: OnceLock<Result<Arc<ClientConfig>, rustls::Error>> = OnceLock::new();
    let config = CONFIG.get_or_init(|| {
        let builder = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
        let builder = builder.with_safe_default_protocol_versions()?.with_platform_verifier()?;
        Ok(Arc::new(builder.with_no_client_auth()))
    });
    let connector = TlsConnector::from(config.clone().map_err(io::Error::other)?);
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    Ok(Box::new(connector.connect(name, socket).await?))
}

async fn tunnel(proxy: &str, server: &MailServer) -> io::Result<Socket> {
    let proxy = Url::parse(proxy).map_err(io::Error::other)?;
    let host = proxy.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let reached = TcpStream::connect((host, proxy.port_or_known_default().unwrap_or(80))).await;
    let mut socket: Socket =
        Box::new(reached.map_err(|error| io::Error::other(format!("the proxy: {error}")))?);
    if proxy.scheme() == "https" {
        socket = secure(socket, host).await?;
    }
    let target = match server.host.parse() {
        Ok(address) => SocketAddr::new(address, server.port).to_string(),
        Err(_) => format!("{}:{}", server.host, server.port),
    };
    let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n");
    if !proxy.username().is_empty() {
        let login = format!("{}:{}", proxy.username(), proxy.password().unwrap_or_default());
        let login = STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
        request += &format!("Proxy-Authorization: Basic {login}\r\n");
    }
    socket.write_all(format!("{request}\r\n").as_bytes()).await?;
    socket.flush().await?;
    // A byte at a time, since the mail server's greeting follows at once.
    let mut reply = Vec::new();
    while !reply.ends_with(b"\r\n\r\n") && reply.len() < MAX_PROXY_REPLY_BYTES {
        reply.push(socket.read_u8().await?);
    }
    match String::from_utf8_lossy(&reply).split_whitespace().nth(1).unwrap_or_default() {
        "200" => Ok(socket),
        status => Err(io::Error::other(format!("the proxy answered {}", text::prefix(status, 3)))),
    }
}
