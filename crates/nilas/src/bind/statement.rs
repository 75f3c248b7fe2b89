//! Turns each kind of statement into what the session must do. A kind that is not listed here is refused.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::common::display::{PlanType, ToStringifiedPlan};
use datafusion::datasource::ViewTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{self, DdlStatement, DescribeTable, LogicalPlan};
use datafusion::sql::parser::{ExplainStatement, Statement as Parsed};
use datafusion::sql::sqlparser::ast::{
    CreateTable, CreateTableOptions, CreateView, DescribeAlias, Ident, ObjectName, ObjectType, Query, Set,
    ShowStatementOptions, Statement, Use,
};
use nilas_write::Target;

use super::history::with_subject;
use super::namespaces::is_own;
use super::tables::session_name;
use super::{Binder, Export, Headers, names};
use crate::catalogs::Place;
use crate::error::{Error, Result, Translate};
use crate::rows::StatementKind;
use crate::session_catalog::{Clash, Entry};
use crate::sql::{self, refuse};
use crate::write::Job;

/// What a statement asks of the session.
pub(crate) enum Action<Plan = LogicalPlan> {
    Query(Plan, StatementKind, Headers),
    Set(logical_expr::Statement),
    CreateTable(Creation, Plan),
    Copy(Export, Plan),
    Use(Place),
    Register(Creation, Entry),
    /// Names of the session, and tables of catalogs.
    Drop(Vec<String>, Vec<Target>),
    Write(Box<Job>, Option<Plan>),
}

/// The name of a new table or view, spelled as an existing one's if it means that one.
pub(crate) struct Creation {
    pub(crate) name: String,
    pub(crate) clash: Clash,
}

impl Binder<'_> {
    pub(super) fn statement(&mut self, statement: Parsed) -> Result<Action> {
        match statement {
            Parsed::Statement(statement) => self.standard(*statement),
            Parsed::Explain(explain) => self.explain(explain),
            Parsed::Reset(_) => self.stock(statement),
            Parsed::CreateExternalTable(create) => self.create_external_table(create),
            Parsed::CopyTo(copy) => self.copy_statement(copy),
        }
    }

    /// DataFusion checks the options of `EXPLAIN` around a trivial query, whose plan ours then replaces.
    fn explain(&mut self, mut explain: ExplainStatement) -> Result<Action> {
        let explained = std::mem::replace(&mut *explain.statement, sql::parse("SELECT 1")?);
        let Parsed::Statement(statement) = explained else { return Err(explains_no_query()) };
        let Statement::Query(query) = *statement else { return Err(explains_no_query()) };
        let plan = self.plan_query(query)?.plan;
        self.explain_plan(explain, plan)
    }

    pub(super) fn explain_plan(&self, explain: ExplainStatement, plan: LogicalPlan) -> Result<Action> {
        let mut outer = self.planner().statement_to_plan(Parsed::Explain(explain)).translate()?;
        match &mut outer {
            LogicalPlan::Analyze(analyze) => analyze.input = Arc::new(plan),
            LogicalPlan::Explain(explain) => {
                explain.stringified_plans = vec![plan.to_stringified(PlanType::InitialLogicalPlan)];
                explain.plan = Arc::new(plan);
            }
            _ => return Err(Error::internal("EXPLAIN gave another kind of plan")),
        }
        Ok(Action::Query(outer, StatementKind::Explain, Headers::default()))
    }

    fn standard(&mut self, statement: Statement) -> Result<Action> {
        const DESCRIBE: [DescribeAlias; 2] = [DescribeAlias::Describe, DescribeAlias::Desc];
        match statement {
            Statement::Query(query) => {
                let plan = self.plan_query(query)?.plan;
                Ok(Action::Query(plan, StatementKind::Query, std::mem::take(&mut self.headers)))
            }
            Statement::ExplainTable { table_name, hive_format: None, .. } => self.describe_table(&table_name),
            Statement::ShowColumns { show_options, .. } => self.describe_table(&shown_table(show_options)?),
            Statement::Explain { describe_alias, statement, .. } if DESCRIBE.contains(&describe_alias) => {
                let Statement::Query(query) = *statement else { return Err(explains_no_query()) };
                self.describe_query(query)
            }
            Statement::CreateTable(create) => self.create_table(create),
            Statement::CreateView(view) => self.create_view(view),
            Statement::Drop {
                object_type: kind @ (ObjectType::Table | ObjectType::View),
                if_exists,
                names,
                cascade,
                purge,
                ..
            } => {
                refuse::any([(cascade, "CASCADE"), (purge, "PURGE")])?;
                self.drop_names(kind, &names, if_exists)
            }
            Statement::Use(Use::Object(name)) => Ok(Action::Use(self.find_place(&names::parts(&name)?)?)),
            Statement::ShowCatalogs { history: false, show_options, .. } => self.show_catalogs(show_options),
            Statement::ShowSchemas { history: false, show_options, .. }
            | Statement::ShowDatabases { history: false, show_options, .. } => self.show_schemas(show_options),
            Statement::ShowTables { history: false, external: false, show_options, .. } => {
                self.show_tables(show_options)
            }
            Statement::Set(Set::SetTimeZone { local: false, value }) => {
                let variable = vec![Ident::new("timezone")].into();
                let set = Set::SingleAssignment { scope: None, hivevar: false, variable, values: vec![value] };
                self.standard(Statement::Set(set))
            }
            // DataFusion pastes this name into SQL text of its own.
            Statement::ShowVariable { variable } if variable.iter().any(|part| part.value.contains('\'')) => {
                Err(Error::invalid("no setting has a quote in its name"))
            }
            Statement::ShowVariable { variable }
                if variable.first().is_some_and(|it| names::matches(it, "tblproperties")) =>
            {
                Err(Error::unsupported("SHOW TBLPROPERTIES (select from \"table$properties\")"))
            }
            Statement::ShowFunctions { filter } => self.show_functions(filter),
            Statement::Set(Set::SingleAssignment { .. }) | Statement::ShowVariable { .. } => {
                self.stock(Parsed::Statement(Box::new(statement)))
            }
            other => Err(Error::unsupported(first_words(&other))),
        }
    }

    /// Plans a statement that names no table or column.
    fn stock(&self, statement: Parsed) -> Result<Action> {
        Ok(match self.planner().statement_to_plan(statement).translate()? {
            LogicalPlan::Statement(change) => Action::Set(change),
            plan => Action::Query(plan, StatementKind::Query, Headers::default()),
        })
    }

    fn describe_table(&mut self, name: &ObjectName) -> Result<Action> {
        let (relation, _) = self.named_table(name, None, None)?;
        let relation = &self.relations[relation];
        let is_required = |column| relation.stored.as_ref().is_some_and(|stored| stored.table.is_required(column));
        let fields = relation.schema.fields().iter().enumerate();
        let fields =
            fields.map(|(at, field)| Field::clone(field).with_nullable(field.is_nullable() && !is_required(at)));
        describe(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
    }

    fn describe_query(&mut self, query: Box<Query>) -> Result<Action> {
        let schema = analyzed_schema(self.plan_query(query)?.plan, self.context.state)?;
        describe(self.headers.restore(&schema).unwrap_or(schema))
    }

    pub(super) fn creation(&self, name: &ObjectName, or_replace: bool, if_not_exists: bool) -> Result<Creation> {
        let written = session_name(name)?;
        let name = self.find_entry(&written)?.map_or(written.value, |(name, _)| name);
        let clash = match (if_not_exists, or_replace) {
            (true, _) => Clash::Keep,
            (false, true) => Clash::Replace,
            (false, false) => Clash::Fail,
        };
        Ok(Creation { name, clash })
    }

    fn create_table(&mut self, mut create: CreateTable) -> Result<Action> {
        self.catalog.check_writable("cannot create a table")?;
        refuse::constraints(&create)?;
        let creation = self.creation(&create.name, create.or_replace, create.if_not_exists)?;
        self.check_hides_nothing(&creation.name)?;
        // Every table is in memory, and ends with the session.
        create.temporary = false;
        create.columns.iter_mut().for_each(|column| column.name = names::quoted(&column.name.value));
        if let Some(query) = &mut create.query {
            self.query(query)?;
        }
        if create.table_options != CreateTableOptions::None {
            return Err(Error::unsupported("an option in CREATE TABLE"));
        }
        let statement = Statement::CreateTable(create);
        match self.in_scope(|planner, context| planner.sql_statement_to_plan_with_context(statement, context))? {
            LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => {
                Ok(Action::CreateTable(creation, Arc::unwrap_or_clone(table.input)))
            }
            _ => Err(Error::internal("CREATE TABLE gave another kind of plan")),
        }
    }

    /// Other guests must not get a new table where they name a given one in another letter case, or its metadata.
    fn check_hides_nothing(&self, name: &str) -> Result<()> {
        let spellings = [name, with_subject(name).map_or(name, |(base, _)| base)].map(Ident::new);
        self.catalog.entries(false, |entries| {
            for (given, entry) in entries {
                let is_alike = given != name && spellings.iter().any(|spelling| names::matches(spelling, given));
                if is_alike && self.catalog.check_removable(given, entry).is_err() {
                    return Err(Error::denied(format_args!(
                        "'{name}' would pass for '{given}': the server was given it"
                    )));
                }
            }
            Ok(())
        })
    }

    fn create_view(&mut self, view: CreateView) -> Result<Action> {
        let typed = view.columns.iter().any(|column| column.data_type.is_some() || column.options.is_some());
        let options = view.options != CreateTableOptions::None || view.to.is_some() || !view.cluster_by.is_empty();
        refuse::any([(view.materialized, "CREATE MATERIALIZED VIEW"), (typed || options, "an option in CREATE VIEW")])?;
        if names::parts(&view.name)?.split_last().is_some_and(|(_, before)| !is_own(before)) {
            return Err(Error::unsupported("a view in a catalog (with a bare name, it lasts for the session)"));
        }
        let creation = self.creation(&view.name, view.or_replace || view.or_alter, view.if_not_exists)?;
        refuse::any([(!self.context.parameters.is_empty(), "a parameter in CREATE VIEW")])?;
        let sql = self.text.to_string();
        let declared = Arc::new(ViewTable::new(self.plan_view(&creation.name, view)?.plan, Some(sql.clone())));
        Ok(Action::Register(
            creation,
            Entry::View { sql, place: self.place.clone(), by_guest: self.by_guest, declared },
        ))
    }

    fn drop_names(&mut self, kind: ObjectType, written: &[ObjectName], if_exists: bool) -> Result<Action> {
        let (mut dropped, mut listed) = (Vec::new(), Vec::new());
        for name in written {
            if let Some((last, before)) = names::parts(name)?.split_last()
                && kind == ObjectType::Table
                && last.quote_style != Some('\'')
                && !(is_own(before) && self.find_entry(last)?.is_some())
            {
                match self.find_name(before, last)? {
                    Some((place, name)) => listed.push(self.address(&place, &name)?),
                    None if if_exists => {}
                    None => return Err(self.unlisted(before, last)?.unwrap_or_else(|| self.unknown_table(name))),
                }
                continue;
            }
            match self.find_entry(&session_name(name)?)? {
                Some((name, entry)) if matches!(entry, Entry::View { .. }) != (kind == ObjectType::View) => {
                    let kind = kind.to_string().to_lowercase();
                    return Err(Error::invalid(format_args!("'{name}' is not a {kind}")));
                }
                Some((name, entry)) => dropped.push(self.catalog.check_removable(&name, &entry).map(|()| name)?),
                None if if_exists => {}
                None => return Err(self.unknown_table(name)),
            }
        }
        if !listed.is_empty() {
            self.catalog.check_writable("cannot drop a table")?;
        }
        Ok(Action::Drop(dropped, listed))
    }
}

/// The columns of a plan, whose types only coercion settles if it has a `UNION`.
pub(crate) fn analyzed_schema(plan: LogicalPlan, state: &SessionState) -> Result<SchemaRef> {
    let plan = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {}).translate()?;
    Ok(Arc::clone(plan.schema().inner()))
}

fn explains_no_query() -> Error {
    Error::unsupported("EXPLAIN or DESCRIBE of a statement other than a query")
}

fn describe(schema: SchemaRef) -> Result<Action> {
    let output_schema = Arc::new(DFSchema::try_from(LogicalPlan::describe_schema()).translate()?);
    Ok(Action::Query(
        LogicalPlan::DescribeTable(DescribeTable { schema, output_schema }),
        StatementKind::Query,
        Headers::default(),
    ))
}

/// The table of a `SHOW COLUMNS FROM table`.
fn shown_table(options: ShowStatementOptions) -> Result<ObjectName> {
    let ShowStatementOptions { show_in, starts_with, limit, limit_from, filter_position } = options;
    let filtered = starts_with.is_some() || limit.is_some() || limit_from.is_some() || filter_position.is_some();
    refuse::any([(filtered, "a filter on SHOW COLUMNS")])?;
    show_in.and_then(|within| within.parent_name).ok_or_else(|| Error::invalid("SHOW COLUMNS needs FROM and a table"))
}

/// The keywords that a statement starts with, such as `ALTER TABLE`.
fn first_words(statement: &Statement) -> String {
    let text = statement.to_string();
    let keywords = text.split(' ').take_while(|word| word.bytes().all(|byte| byte.is_ascii_uppercase()));
    match keywords.take(3).collect::<Vec<_>>().join(" ").as_str() {
        "" => "this kind of statement".to_owned(),
        "SET" => "this form of SET".to_owned(),
        words => words.to_owned(),
    }
}
