//! The answer to `GetSqlInfo`.
//!
//! The JDBC driver throws on any item that is missing or has another type than it expects, so all are here.

use std::collections::BTreeMap;

use arrow_flight::sql::metadata::{SqlInfoData, SqlInfoDataBuilder};
use arrow_flight::sql::{
    self, SqlInfo, SqlSupportedCaseSensitivity, SqlSupportedResultSetType, SqlSupportedTransaction,
};

use crate::config::Limits;

/// The words of nilas's SQL that SQL:2003 lacks.
const KEYWORDS: &str = "ANALYZE EXCLUDE EXPLAIN ILIKE LIMIT OFFSET QUALIFY REPLACE RESET SHOW USE";

// The functions of JDBC's own lists that nilas has by the same name.
const NUMERIC: &str = "abs acos asin atan atan2 cos cot degrees exp floor log10 pi power radians round sin sqrt tan";
const STRING: &str =
    "ascii char_length character_length concat left length ltrim octet_length repeat replace right rtrim";
const SYSTEM: &str = "ifnull";
const DATETIME: &str = "current_date current_time current_timestamp now";

/// A bitmask of the first so many members of an enumeration.
const fn first(members: u32) -> i32 {
    (1 << members) - 1
}

pub(super) fn list(writable: bool, limits: &Limits) -> arrow_flight::error::Result<SqlInfoData> {
    use SqlInfo::*;
    let mut list = SqlInfoDataBuilder::new();
    for (item, text) in [
        (FlightSqlServerName, "nilas"),
        (FlightSqlServerVersion, env!("CARGO_PKG_VERSION")),
        (FlightSqlServerArrowVersion, arrow::ARROW_VERSION),
        (SqlIdentifierQuoteChar, "\""),
        (SqlSearchStringEscape, "\\"),
        (SqlExtraNameCharacters, ""),
        (SqlSchemaTerm, "schema"),
        (SqlProcedureTerm, "procedure"),
        (SqlCatalogTerm, "catalog"),
    ] {
        list.append(item, text);
    }
    for (item, words) in [
        (SqlKeywords, KEYWORDS),
        (SqlNumericFunctions, NUMERIC),
        (SqlStringFunctions, STRING),
        (SqlSystemFunctions, SYSTEM),
        (SqlDatetimeFunctions, DATETIME),
    ] {
        list.append(item, words.split(' ').map(str::to_owned).collect::<Vec<_>>());
    }
    list.append(FlightSqlServerReadOnly, !writable);
    list.append(SqlDdlTable, writable);
    for item in [
        FlightSqlServerSql,
        FlightSqlServerCancel,
        SqlAllTablesAreSelectable,
        SqlSupportsColumnAliasing,
        SqlNullPlusNullIsNull,
        SqlSupportsTableCorrelationNames,
        SqlSupportsExpressionsInOrderBy,
        SqlSupportsOrderByUnrelated,
        SqlSupportsLikeEscapeClause,
        SqlSupportsNonNullableColumns,
        SqlCatalogAtStart,
        SqlCorrelatedSubqueriesSupported,
    ] {
        list.append(item, true);
    }
    for item in [
        FlightSqlServerSubstrait,
        FlightSqlServerBulkIngestion,
        FlightSqlServerIngestTransactionsSupported,
        SqlDdlCatalog,
        SqlDdlSchema,
        SqlSupportsDifferentTableCorrelationNames,
        SqlSupportsIntegrityEnhancementFacility,
        SqlSelectForUpdateSupported,
        SqlStoredProceduresSupported,
        SqlMaxRowSizeIncludesBlobs,
        SqlTransactionsSupported,
        SqlDataDefinitionCausesTransactionCommit,
        SqlDataDefinitionsInTransactionsIgnored,
        SqlBatchUpdatesSupported,
        SqlSavepointsSupported,
        SqlNamedParametersSupported,
        SqlLocatorsUpdateCopy,
        SqlStoredFunctionsUsingCallSyntaxSupported,
    ] {
        list.append(item, false);
    }
    for (item, value) in [
        (FlightSqlServerTransaction, SqlSupportedTransaction::None as i32),
        (FlightSqlServerStatementTimeout, i32::try_from(limits.idle_timeout.as_millis()).unwrap_or(0)),
        (FlightSqlServerTransactionTimeout, 0),
        (SqlIdentifierCase, SqlSupportedCaseSensitivity::SqlCaseSensitivityCaseInsensitive as i32),
        // The enumeration has no member for names that match exactly.
        (SqlQuotedIdentifierCase, SqlSupportedCaseSensitivity::SqlCaseSensitivityUnknown as i32),
        (SqlNullOrdering, sql::SqlNullOrdering::SqlNullsSortedHigh as i32),
        (SqlSupportedGroupBy, first(2)),
        (SqlSupportedGrammar, first(1)),
        (SqlAnsi92SupportedLevel, first(1)),
        // The JDBC driver reads this as a bitmask: limited and full outer joins.
        (SqlOuterJoinsSupportLevel, 0b110),
        (SqlSchemasSupportedActions, 0),
        (SqlCatalogsSupportedActions, 0),
        (SqlSupportedPositionedCommands, 0),
        (SqlSupportedSubqueries, first(4)),
        (SqlSupportedUnions, first(2)),
        (SqlSupportedTransactionsIsolationLevels, first(1)),
        (SqlSupportedResultSetTypes, 1 << SqlSupportedResultSetType::SqlResultSetTypeForwardOnly as i32),
        (SqlSupportedConcurrenciesForResultSetUnspecified, 0),
        // Read-only.
        (SqlSupportedConcurrenciesForResultSetForwardOnly, 0b10),
        (SqlSupportedConcurrenciesForResultSetScrollSensitive, 0),
        (SqlSupportedConcurrenciesForResultSetScrollInsensitive, 0),
    ] {
        list.append(item, value);
    }
    // There is CAST, but no CONVERT.
    list.append(SqlSupportsConvert, BTreeMap::<i32, Vec<i32>>::new());
    // The limits on names, rows and columns, where 0 stands for none, and the isolation level, where it does too.
    let unlimited = SqlMaxBinaryLiteralLength as u32..=SqlDefaultTransactionIsolation as u32;
    for item in unlimited.filter(|&item| item != SqlMaxRowSizeIncludesBlobs as u32) {
        list.append(item, 0i64);
    }
    list.append(SqlMaxConnections, limits.clients as i64);
    list.append(SqlMaxStatements, limits.statements as i64);
    list.build()
}
