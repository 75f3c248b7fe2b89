//! Parses what follows the name in `ALTER TABLE`.

use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use nilas_store::Properties;
use nilas_write::{Alteration, IfExists, PartitionField, Place, RefKind, Retention};

use super::define::{key, properties, sort_key, term};
use super::types;
use super::words::Words;

const UNITS: [(&str, i64); 3] = [("DAYS", 86_400_000), ("HOURS", 3_600_000), ("MINUTES", 60_000)];

pub(super) fn alterations(parser: &mut Parser) -> Result<Vec<Alteration>> {
    parser.refuse("RENAME TO", "renaming a table")?;
    let one = if parser.take("ADD PARTITION FIELD") {
        Alteration::AddPartitionField(named_term(parser)?)
    } else if parser.take("DROP PARTITION FIELD") {
        Alteration::DropPartitionField(term(parser)?)
    } else if parser.take("REPLACE PARTITION FIELD") {
        let old = Alteration::DropPartitionField(term(parser)?);
        parser.require("WITH")?;
        return Ok(vec![old, Alteration::AddPartitionField(named_term(parser)?)]);
    } else if parser.take_any(&["ADD COLUMNS", "ADD COLUMN"]) {
        return items(parser, new_column);
    } else if parser.take_any(&["DROP COLUMNS", "DROP COLUMN"]) {
        let if_exists = parser.take("IF EXISTS");
        return items(parser, |parser| Ok(Alteration::DropColumn { column: parser.column()?, if_exists }));
    } else if parser.take("RENAME COLUMN") {
        let column = parser.column()?;
        parser.require("TO")?;
        Alteration::RenameColumn { column, name: parser.name()?.value }
    } else if parser.take_any(&["ALTER COLUMN", "ALTER", "CHANGE COLUMN", "CHANGE"]) {
        return column_changes(parser);
    } else if parser.take("WRITE ORDERED BY") {
        Alteration::SetOrder(items(parser, sort_key)?)
    } else if parser.take("WRITE UNORDERED") {
        Alteration::SetOrder(Vec::new())
    } else if parser.take("SET TBLPROPERTIES") {
        let mut given = Properties::new();
        properties(parser, &mut given)?;
        Alteration::SetProperties(given)
    } else if parser.take("UNSET TBLPROPERTIES") {
        parser.take("IF EXISTS");
        Alteration::UnsetProperties(parser.bracketed(key)?)
    } else if parser.take("DROP") {
        let (kind, if_exists) = (ref_kind(parser, "COLUMN, PARTITION FIELD, TAG or BRANCH")?, parser.take("IF EXISTS"));
        Alteration::DropRef { name: parser.name()?.value, kind, if_exists }
    } else {
        set_ref(parser)?
    };
    Ok(vec![one])
}

/// A list, in parentheses or not.
fn items<'a, T>(parser: &mut Parser<'a>, item: impl FnMut(&mut Parser<'a>) -> Result<T>) -> Result<Vec<T>> {
    if parser.peek_token_ref().token == Token::LParen { parser.bracketed(item) } else { parser.list(item) }
}

fn named_term(parser: &mut Parser) -> Result<PartitionField> {
    let field = term(parser)?;
    Ok(PartitionField { name: parser.after("AS", Words::name)?.map(|name| name.value), ..field })
}

fn new_column(parser: &mut Parser) -> Result<Alteration> {
    let mut parent = parser.column()?;
    let column = types::column(parser, &parent.pop().unwrap_or_default())?;
    Ok(Alteration::AddColumn { parent, column, place: place(parser)?.unwrap_or(Place::Last) })
}

fn place(parser: &mut Parser) -> Result<Option<Place>> {
    if parser.take("FIRST") {
        return Ok(Some(Place::First));
    }
    Ok(parser.after("AFTER", Words::name)?.map(|name| Place::After(name.value)))
}

fn column_changes(parser: &mut Parser) -> Result<Vec<Alteration>> {
    let column = parser.column()?;
    parser.refuse("SET NOT NULL", "making a column required")?;
    parser.refuse("SET DEFAULT", "DEFAULT on a column")?;
    Ok(if parser.take_any(&["TYPE", "SET DATA TYPE"]) {
        let mut to = types::column(parser, column.last().map_or("", String::as_str))?;
        if !to.is_nullable() {
            return plan_err!("a column cannot be made required");
        }
        let comment = to.metadata_mut().remove(nilas_write::DOC);
        let comment = comment.map(|comment| Alteration::CommentColumn { column: column.clone(), comment });
        [Alteration::WidenColumn { column, to }].into_iter().chain(comment).collect()
    } else if parser.take("DROP NOT NULL") {
        vec![Alteration::MakeOptional(column)]
    } else if let Some(comment) = parser.after("COMMENT", Words::text)? {
        vec![Alteration::CommentColumn { column, comment }]
    } else if let Some(place) = place(parser)? {
        vec![Alteration::MoveColumn { column, place }]
    } else {
        return parser.lacks("TYPE, DROP NOT NULL, COMMENT, FIRST or AFTER");
    })
}

fn ref_kind(parser: &mut Parser, expected: &str) -> Result<RefKind> {
    let kind = [("TAG", RefKind::Tag), ("BRANCH", RefKind::Branch)].into_iter().find(|(word, _)| parser.take(word));
    kind.map_or_else(|| parser.lacks(expected), |(_, kind)| Ok(kind))
}

fn set_ref(parser: &mut Parser) -> Result<Alteration> {
    let starts =
        [("CREATE OR REPLACE", IfExists::Replace), ("CREATE", IfExists::Fail), ("REPLACE", IfExists::MustReplace)];
    let Some((_, mut if_exists)) = starts.into_iter().find(|(start, _)| parser.take(start)) else {
        return parser.lacks("a change of columns, partition fields, the order, properties, a tag or a branch");
    };
    let kind = ref_kind(parser, "TAG or BRANCH")?;
    if matches!(if_exists, IfExists::Fail) && parser.take("IF NOT EXISTS") {
        if_exists = IfExists::Keep;
    }
    let name = parser.name()?.value;
    let snapshot_id = parser.after("AS OF VERSION", |parser| parser.number("a snapshot's id"))?;
    let mut retention = Retention { max_ref_age_ms: parser.after("RETAIN", duration)?, ..Retention::default() };
    if kind == RefKind::Branch && parser.take("WITH SNAPSHOT RETENTION") {
        if super::words::is(&parser.peek_nth_token_ref(1).token, "SNAPSHOTS") {
            retention.min_snapshots = Some(parser.number::<std::num::NonZeroU16>("a count of snapshots")?.get().into());
            parser.advance_token();
        }
        if retention.min_snapshots.is_none() || matches!(parser.peek_token_ref().token, Token::Number(..)) {
            retention.max_snapshot_age_ms = Some(duration(parser)?);
        }
    }
    Ok(Alteration::SetRef { name, kind, snapshot_id, if_exists, retention })
}

/// A length of time, in milliseconds.
fn duration(parser: &mut Parser) -> Result<i64> {
    let count: std::num::NonZeroU32 = parser.number("a positive number")?;
    match UNITS.into_iter().find(|(unit, _)| parser.take(unit)) {
        Some((_, milliseconds)) => Ok(i64::from(count.get()) * milliseconds),
        None => parser.lacks("DAYS, HOURS or MINUTES"),
    }
}
