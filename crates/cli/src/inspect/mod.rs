//! `nilas inspect`: one screen on how an Iceberg table is laid out, and what would make it faster to read.
//!
//! `facts` asks the table's metadata tables, `advice` judges the answers, and `screen` draws both.

mod advice;
mod facts;
mod screen;

use std::path::Path;

use nilas::Session;

use self::facts::Facts;
use crate::failure::Failure;
use crate::run::{give_notices, print};
use crate::setup::Setup;

#[derive(clap::Args)]
pub(crate) struct Inspect {
    /// An Iceberg table: its name, as SQL would write it, or its path
    #[arg(value_name = "TABLE")]
    target: String,

    #[command(flatten)]
    pub(crate) setup: Setup,
}

/// A table's name, as parts that are each one identifier of SQL.
struct Name(Vec<String>);

impl Inspect {
    pub(crate) fn run(&self) -> Result<(), Failure> {
        self.setup.with_session(self.setup.options(), |session, runtime| {
            let found = runtime.block_on(async {
                let name = self.find(&session).await?;
                Ok::<_, Failure>((Facts::gather(&session, &name).await?, name))
            });
            give_notices(&session);
            let (facts, name) = found?;
            print(&screen::draw(&name.0.join(".").replace('"', ""), facts.as_ref()))
        })
    }

    /// The table of that name, or else the one at that path, which is given a name.
    async fn find(&self, session: &Session) -> Result<Name, Failure> {
        let target = self.target.as_str();
        if let Some(name) = Name::parse(target).filter(|_| !target.contains('/') || target.starts_with('"'))
            && (!Path::new(target).exists() || session.describe(&format!("FROM {}", name.with(""))).await.is_ok())
        {
            return Ok(name);
        }
        // A URL's query may hold a secret.
        let place = target.split('?').next().unwrap_or(target).trim_end_matches('/');
        let name = place.rsplit(['/', '@']).next().filter(|last| !last.is_empty()).unwrap_or("table");
        session.unregister(name);
        session.register(name, target).await?;
        Ok(Name(vec![quoted(name)]))
    }
}

impl Name {
    /// Splits `text` at the dots outside double quotes. A part that needs quotes gets them.
    fn parse(text: &str) -> Option<Self> {
        let mut is_within = false;
        let parts = text.split(|next| {
            is_within ^= next == '"';
            next == '.' && !is_within
        });
        let part = |part: &str| match part.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(inner) => Some(quoted(&inner.replace("\"\"", "\""))),
            None if is_word(part) => Some(part.to_owned()),
            None => (!part.is_empty()).then(|| quoted(part)),
        };
        parts.map(part).collect::<Option<_>>().map(Self)
    }

    /// The name in SQL, with a `suffix` such as `$files`.
    fn with(&self, suffix: &str) -> String {
        let name = self.0.join(".");
        name.strip_suffix('"').map_or_else(|| format!("{name}{suffix}"), |open| format!("{open}{suffix}\""))
    }
}

fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.chars().all(|next| next.is_ascii_alphanumeric() || next == '_')
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
