//! A client whose resolver finds only this machine.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use dormouse_config::{Binding, HostPattern, NetworkConfig};
use dormouse_net::GuardedClient;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

/// Answers every name with loopback, and remembers what it was asked.
#[derive(Default)]
pub(crate) struct Loopback(pub Mutex<Vec<String>>);

impl Resolve for Loopback {
    fn resolve(&self, name: Name) -> Resolving {
        self.0.lock().unwrap().push(name.as_str().to_owned());
        let found = [SocketAddr::from(([127, 0, 0, 1], 0))];
        Box::pin(async move { Ok(Box::new(found.into_iter()) as Addrs) })
    }
}

pub(crate) fn hosts(texts: &[&str]) -> Vec<HostPattern> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

pub(crate) fn client(allow_private: &[&str], credentials: Vec<Binding>) -> GuardedClient {
    let config = NetworkConfig { allow_private: hosts(allow_private), credentials };
    GuardedClient::with_resolver(&config, Arc::new(Loopback::default()))
}
