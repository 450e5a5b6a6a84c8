//! Sending through the mailbox's own server, one connection a mail.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};

use dormouse_config::{MailAccount, MailSecurity, MailServer};
use dormouse_core::ports::SendError;
use lettre::address::{AddressError, Envelope};
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::{AsyncSmtpConnection, AsyncTokioStream, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use secrecy::ExposeSecret;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::timeout;

use super::socket::{self, Socket, describe, later};
use crate::wire::{self, CALL_TIMEOUT, TRANSFER_TIMEOUT};

const GOODBYE: std::time::Duration = std::time::Duration::from_secs(2);

pub(super) async fn send(
    account: &MailAccount,
    from: &str,
    to: &str,
    mime: &[u8],
) -> Result<(), SendError> {
    let unusable =
        |error: AddressError| SendError::Refused(format!("an address is unusable: {error}"));
    let (from, to) = (from.parse().map_err(unusable)?, to.parse().map_err(unusable)?);
    let envelope = Envelope::new(Some(from), vec![to]);
    let envelope = envelope.map_err(|error| SendError::Refused(error.to_string()))?;
    let mut connection = sign_in(account).await?;
    let sent = timeout(TRANSFER_TIMEOUT, connection.send(&envelope, mime)).await;
    let sent =
        sent.map_err(|_| SendError::Unknown(describe(&account.smtp, "it did not answer")))?;
    sent.map_err(|error| failure(&account.smtp, error))?;
    leave(connection).await;
    Ok(())
}

pub(super) async fn check(account: &MailAccount) -> Result<(), SendError> {
    leave(sign_in(account).await?).await;
    Ok(())
}

async fn leave(mut connection: AsyncSmtpConnection) {
    drop(timeout(GOODBYE, connection.quit()).await);
}

async fn sign_in(account: &MailAccount) -> Result<AsyncSmtpConnection, SendError> {
    let server = &account.smtp;
    let greet = async |socket| {
        let name = ClientId::default();
        let transport = Box::new(Transport(socket));
        let mut connection = AsyncSmtpConnection::connect_with_transport(transport, &name).await?;
        if server.security == MailSecurity::StartTls {
            connection.starttls(TlsParameters::new(server.host.clone())?, &name).await?;
        }
        let password = account.password.expose_secret().to_owned();
        let credentials = Credentials::new(account.username.clone(), password);
        connection.auth(&[Mechanism::Plain, Mechanism::Login], &credentials).await?;
        Ok(connection)
    };
    let all = async {
        let socket = socket::open(account, server).await?;
        greet(socket).await.map_err(|error| wire::unsent(failure(server, error)))
    };
    timeout(CALL_TIMEOUT, all).await.map_err(|_| later(server, "it did not answer"))?
}

fn failure(server: &MailServer, error: Error) -> SendError {
    if error.is_transient() {
        later(server, error)
    } else if error.is_permanent() || error.is_client() {
        SendError::Refused(describe(server, error))
    } else {
        SendError::Unknown(describe(server, error))
    }
}

/// Our socket, as the library wants it.
#[derive(Debug)]
struct Transport(Socket);

impl AsyncTokioStream for Transport {
    fn peer_addr(&self) -> io::Result<SocketAddr> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl AsyncRead for Transport {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Transport {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
