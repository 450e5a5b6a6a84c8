//! Taking over what a deleted stack left. Each step can be repeated after a failure.

use anyhow::{anyhow, bail, ensure};
use dormouse_admin::{Account, Data, Stack};

use super::{step, working};

const RESUME: &str = "to finish an adoption that was interrupted, leave out --adopt";

#[derive(clap::Args)]
#[group(id = "adoption")]
pub(super) struct Args {
    /// Take over the data and secrets that this deleted stack left [default: those left under the
    /// same name]
    #[arg(long, value_name = "STACK")]
    adopt: Option<String>,
    /// Whose data to take, if several stacks of that name left some
    #[arg(long, value_name = "TABLE")]
    adopt_table: Option<String>,
}

pub(super) struct Adoption {
    from: String,
    data: Data,
}

impl Adoption {
    pub(super) async fn plan(
        args: &Args,
        account: &Account,
        name: &str,
        live: Option<&Stack>,
    ) -> anyhow::Result<Option<Self>> {
        let is_asked = args.adopt.is_some() || args.adopt_table.is_some();
        if live.is_some() {
            ensure!(
                !is_asked,
                "the stack `{name}` exists, and only a new one can adopt data; {RESUME}"
            );
            return Ok(None);
        }
        let from = args.adopt.as_deref().unwrap_or(name);
        if from != name && account.stack(from).await?.is_some() {
            bail!(
                "the stack `{from}` still exists; run `dormouse --stack {from} destroy --keep-data`"
            );
        }
        let mut left = account.marked_data(from).await?;
        left.retain(|data| args.adopt_table.as_ref().is_none_or(|table| *table == data.table));
        let data = match left.as_slice() {
            [] if is_asked => {
                bail!("no stack `{from}` has left such data in {}; {RESUME}", account.region())
            }
            [] => return Ok(None),
            [data] => data.clone(),
            several => {
                let tables = Vec::from_iter(several.iter().map(|data| data.table.as_str()));
                bail!(
                    "several stacks named `{from}` left data; give --adopt-table {}",
                    tables.join(" or ")
                )
            }
        };
        // The one's secrets would overwrite the other's.
        ensure!(
            from == name || account.marked_data(name).await?.iter().all(|own| *own == data),
            "an earlier stack `{name}` left data too; give another name with --stack"
        );
        step(
            "Data",
            format_args!("adopting what `{from}` left in {} and {}", data.table, data.bucket),
        );
        Ok(Some(Self { from: from.to_owned(), data }))
    }

    pub(super) async fn carry_out(
        &self,
        account: &Account,
        name: &str,
        template: &str,
    ) -> anyhow::Result<()> {
        let Self { from, data } = self;
        // From here on it is as if a stack of the new name had left it.
        if from != name {
            account.copy_secrets(from, name).await?;
            // Never two marks, or destroying the old name would erase a live stack's data.
            account.unmark(from, data).await?;
            if let Err(error) = account.mark(name, data).await {
                account.mark(from, data).await?;
                return Err(error.into());
            }
            if account.marked_data(from).await?.is_empty() {
                account.erase_secrets(from).await?;
            }
        }
        working("Adopting the data", account.import(name, data, template)).await.map_err(|error| {
            anyhow!(
                "{error}\nto try again, run `dormouse --stack {name} deploy`; to start empty, use \
                 another name, or first erase the data with `dormouse --stack {name} destroy`"
            )
        })
    }
}

/// The template creates the mark, and would fail on one that an earlier stack left. It gives the
/// data that now has none.
pub(super) async fn make_way_for_the_mark(
    account: &Account,
    name: &str,
) -> anyhow::Result<Option<Data>> {
    let stack = account.stack(name).await?.filter(|stack| !stack.marks_its_data());
    let data = stack.and_then(|stack| stack.data());
    if let Some(data) = &data {
        account.unmark(name, data).await?;
    }
    Ok(data)
}
