//! The interpreter's line to its parent. It has one thread and one question at a time, so it blocks.

use std::fs::File;
use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;

use crate::exec::wire::{self, Fault, Job, Message, Request};

pub(super) struct Link {
    input: File,
    output: File,
}

impl Link {
    pub(super) fn accept() -> io::Result<(Self, Job)> {
        let link = Self::open()?;
        let (job, _) = link.receive()?;
        Ok((link, job))
    }

    #[cfg(unix)]
    fn open() -> io::Result<Self> {
        let socket = || std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
        Ok(Self { input: socket()?.into(), output: socket()?.into() })
    }

    #[cfg(windows)]
    fn open() -> io::Result<Self> {
        use std::os::windows::io::AsHandle;

        let input = io::stdin().as_handle().try_clone_to_owned()?.into();
        Ok(Self { input, output: io::stdout().as_handle().try_clone_to_owned()?.into() })
    }

    pub(super) fn ask<T: DeserializeOwned>(
        &self,
        request: Request,
        body: &[u8],
    ) -> io::Result<Result<(T, Vec<u8>), Fault>> {
        self.tell(&Message::Ask(request), body)?;
        let (answer, body): (Result<T, Fault>, _) = self.receive()?;
        Ok(answer.map(|head| (head, body)))
    }

    pub(super) fn tell(&self, message: &Message, body: &[u8]) -> io::Result<()> {
        (&self.output).write_all(&wire::frame(message, body)?)?;
        (&self.output).write_all(body)
    }

    fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<u8>)> {
        let mut lengths = [0; 8];
        (&self.input).read_exact(&mut lengths)?;
        let [mut head, mut body] = wire::buffers(lengths)?;
        (&self.input).read_exact(&mut head)?;
        (&self.input).read_exact(&mut body)?;
        Ok((serde_json::from_slice(&head)?, body))
    }
}
