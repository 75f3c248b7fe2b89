//! The answer to `GetXdbcTypeInfo`: the SQL types that have a counterpart in JDBC and ODBC.

use arrow_flight::sql::metadata::{XdbcTypeInfo, XdbcTypeInfoData, XdbcTypeInfoDataBuilder};
use arrow_flight::sql::{Nullable, Searchable, XdbcDataType};

pub(super) fn list() -> arrow_flight::error::Result<XdbcTypeInfoData> {
    use XdbcDataType::*;
    let number = |name, kind, digits| XdbcTypeInfo {
        column_size: Some(digits),
        num_prec_radix: Some(10),
        unsigned_attribute: Some(false),
        ..plain(name, kind)
    };
    let quoted = |name, kind, prefix: &str| XdbcTypeInfo {
        literal_prefix: Some(prefix.to_owned()),
        literal_suffix: Some("'".to_owned()),
        ..plain(name, kind)
    };
    let types = [
        plain("BOOLEAN", XdbcBit),
        number("TINYINT", XdbcTinyint, 3),
        number("SMALLINT", XdbcSmallint, 5),
        number("INTEGER", XdbcInteger, 10),
        number("BIGINT", XdbcBigint, 19),
        number("REAL", XdbcReal, 7),
        number("DOUBLE", XdbcDouble, 15),
        XdbcTypeInfo {
            create_params: Some(vec!["precision".to_owned(), "scale".to_owned()]),
            minimum_scale: Some(0),
            maximum_scale: Some(38),
            ..number("DECIMAL", XdbcDecimal, 38)
        },
        XdbcTypeInfo { case_sensitive: true, searchable: Searchable::Full, ..quoted("VARCHAR", XdbcVarchar, "'") },
        quoted("BYTEA", XdbcVarbinary, "X'"),
        quoted("DATE", XdbcDate, "DATE '"),
        quoted("TIME", XdbcTime, "TIME '"),
        quoted("TIMESTAMP", XdbcTimestamp, "TIMESTAMP '"),
        quoted("TIMESTAMPTZ", XdbcTimestamp, "TIMESTAMPTZ '"),
        quoted("INTERVAL", XdbcInterval, "INTERVAL '"),
    ];
    let mut builder = XdbcTypeInfoDataBuilder::new();
    types.into_iter().for_each(|info| builder.append(info));
    builder.build()
}

fn plain(name: &str, kind: XdbcDataType) -> XdbcTypeInfo {
    XdbcTypeInfo {
        type_name: name.to_owned(),
        data_type: kind,
        sql_data_type: kind,
        nullable: Nullable::NullabilityNullable,
        searchable: Searchable::Basic,
        ..XdbcTypeInfo::default()
    }
}
