//! The files of a model, pinned by revision and hash.

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::OfflineError;

pub(crate) struct Checkpoint {
    pub owner: &'static str,
    pub name: &'static str,
    pub revision: &'static str,
    pub config: Part,
    pub tokenizer: Part,
    pub weights: Part,
}

pub(crate) struct Part {
    pub name: &'static str,
    pub bytes: u64,
    pub sha256: &'static str,
}

pub(crate) const SMOLLM2: Checkpoint = Checkpoint {
    owner: "HuggingFaceTB",
    name: "SmolLM2-360M-Instruct",
    revision: "a10cc1512eabd3dde888204e902eca88bddb4951",
    config: Part {
        name: "config.json",
        bytes: 846,
        sha256: "224f72354f10d617a359cc82ad15a3c96e866b9b2ffadb81997eeea9e88e22ee",
    },
    tokenizer: Part {
        name: "tokenizer.json",
        bytes: 2_104_556,
        sha256: "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
    },
    weights: Part {
        name: "model.safetensors",
        bytes: 723_674_912,
        sha256: "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e",
    },
};

pub(crate) const MINILM: Checkpoint = Checkpoint {
    owner: "sentence-transformers",
    name: "all-MiniLM-L6-v2",
    revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    config: Part {
        name: "config.json",
        bytes: 612,
        sha256: "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
    },
    tokenizer: Part {
        name: "tokenizer.json",
        bytes: 466_247,
        sha256: "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    },
    weights: Part {
        name: "model.safetensors",
        bytes: 90_868_376,
        sha256: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    },
};

/// What its files hold.
pub(crate) struct Contents {
    pub config: Vec<u8>,
    pub tokenizer: Vec<u8>,
    pub weights: Vec<u8>,
}

impl Checkpoint {
    /// `None` if a file is missing or damaged. Damaged ones are removed.
    pub(crate) fn read(&self, folder: &Path) -> Result<Option<Contents>, OfflineError> {
        let read = |part: &Part| part.read(folder);
        Ok(match (read(&self.config)?, read(&self.tokenizer)?, read(&self.weights)?) {
            (Some(config), Some(tokenizer), Some(weights)) => {
                Some(Contents { config, tokenizer, weights })
            }
            _ => None,
        })
    }

    /// Judged by size, which is quick. [`Checkpoint::read`] checks the content.
    pub(crate) fn missing_from(&self, folder: &Path) -> Vec<&Part> {
        let is_there = |part: &Part| {
            std::fs::metadata(folder.join(part.name)).is_ok_and(|file| file.len() == part.bytes)
        };
        let parts = [&self.config, &self.tokenizer, &self.weights];
        parts.into_iter().filter(|part| !is_there(part)).collect()
    }
}

impl Part {
    pub(crate) fn matches(&self, hash: Sha256) -> bool {
        hex::encode(hash.finalize()) == self.sha256
    }

    fn read(&self, folder: &Path) -> Result<Option<Vec<u8>>, OfflineError> {
        let path = folder.join(self.name);
        match std::fs::read(&path) {
            Ok(bytes) if self.matches(Sha256::new_with_prefix(&bytes)) => Ok(Some(bytes)),
            Ok(_) => std::fs::remove_file(&path).map(|()| None),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
        .map_err(OfflineError::at(&path))
    }
}
