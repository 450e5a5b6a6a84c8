//! All that a pass must know before its first commit, read in one round trip.

use futures::future::OptionFuture;
use jiff::tz::TimeZone;

use crate::ids::{Scope, SessionKey};
use crate::ports::Row;
use crate::store::inbox::{self, Waiting};
use crate::store::keys;
use crate::{Error, Services};

/// Any of it may be out of date, which the first commit then finds.
pub(crate) struct FirstLook {
    pub(super) head: Option<Row>,
    /// The whole inbox, if it holds nothing but people's messages. They may be older than the head,
    /// so a commit takes each on condition that it is still there.
    pub(super) messages: Option<Vec<Waiting>>,
    pub(super) zone: Option<(Scope, Option<TimeZone>)>,
}

impl FirstLook {
    /// `scope` is a guess at the next turn's. A wrong one costs a read.
    pub(crate) async fn at(
        services: &Services,
        session: &SessionKey,
        scope: Option<Scope>,
    ) -> Result<Self, Error> {
        let head = keys::head(session);
        let (head, waiting, zone) = futures::join!(
            services.table.get(&head),
            inbox::glance(&*services.table, session),
            OptionFuture::from(scope.as_ref().map(|scope| services.zone_of(scope))),
        );
        let messages = waiting?.filter(|all| all.iter().all(|it| it.entry.said().is_some()));
        Ok(Self { head: head?, messages, zone: scope.zip(zone.transpose()?) })
    }
}
