use std::sync::Arc;

use crate::ports::Files;
use crate::store::blobs::Blobs;
use crate::workspace::BuiltinFiles;
use crate::{Agent, Services};

/// The part of an [`Agent`] that a process with no model has too.
#[derive(Clone)]
pub(crate) struct Storage {
    pub services: Services,
    pub files: Arc<dyn Files>,
    pub builtin: BuiltinFiles,
}

impl Storage {
    pub(crate) fn blobs(&self) -> Blobs {
        Blobs(self.files.clone())
    }
}

impl Agent {
    pub(crate) fn storage(&self) -> Storage {
        Storage {
            services: self.services.clone(),
            files: self.files.clone(),
            builtin: self.builtin,
        }
    }
}
