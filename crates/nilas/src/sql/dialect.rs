//! Our dialect: sqlparser's generic one, with a few changes.
//!
//! `/*! ... */` is a comment, not code. `1_000` is a number, not `1` with the alias `_000`. `IS DISTINCT FROM`
//! ends at an `AND` or `OR`, and arithmetic comes before `||`. And parsing has a budget: when a form such as `CAST(`
//! fails, the parser reads it again as a call, which doubles at each level. A statement with `AS OF` has
//! [time travel](super::travel).

use std::any::TypeId;
use std::cell::Cell;

use datafusion::sql::sqlparser::ast::Expr;
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword::{DISTINCT, FROM, IS, NOT};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

/// The operands that the parser may start for each token, and for any statement. Most need less than one for each.
const ATTEMPTS_PER_TOKEN: usize = 8;
const FREE_ATTEMPTS: usize = 10_000;

#[derive(Debug)]
pub(super) struct Nilas {
    attempts_left: Cell<usize>,
    pub(super) has_time_travel: bool,
}

impl Nilas {
    /// The dialect for parsing one statement of so many tokens.
    pub(super) fn for_tokens(count: usize) -> Self {
        Self { attempts_left: Cell::new(FREE_ATTEMPTS + ATTEMPTS_PER_TOKEN * count), has_time_travel: false }
    }

    pub(super) fn with_time_travel(self, has_time_travel: bool) -> Self {
        Self { has_time_travel, ..self }
    }

    /// Whether the budget ran out. The parser may have swallowed that error, so its result is then void.
    pub(super) fn gave_up(&self) -> bool {
        self.attempts_left.get() == 0
    }
}

macro_rules! as_generic {
    ($($feature:ident)*) => {
        $(fn $feature(&self) -> bool {
            GenericDialect.$feature()
        })*
    };
}

impl Dialect for Nilas {
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        GenericDialect.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        GenericDialect.is_identifier_part(character)
    }

    fn supports_numeric_literal_underscores(&self) -> bool {
        true
    }

    fn supports_table_versioning(&self) -> bool {
        self.has_time_travel
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        (parser.peek_token_ref().token == Token::StringConcat).then(|| Ok(self.prec_value(Precedence::PlusMinus) - 1))
    }

    fn parse_prefix(&self, _parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        self.attempts_left.update(|left| left.saturating_sub(1));
        self.gave_up().then_some(Err(ParserError::RecursionLimitExceeded))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        let test = if parser.parse_keywords(&[IS, DISTINCT, FROM]) {
            Expr::IsDistinctFrom
        } else if parser.parse_keywords(&[IS, NOT, DISTINCT, FROM]) {
            Expr::IsNotDistinctFrom
        } else {
            return None;
        };
        Some(parser.parse_subexpr(precedence).map(|right| test(Box::new(left.clone()), Box::new(right))))
    }

    as_generic! {
        allow_extract_custom allow_extract_single_quotes support_map_literal_syntax supports_array_join_syntax
        supports_array_typedef_with_brackets supports_asc_desc_in_column_definition supports_bitwise_shift_operators
        supports_comma_separated_set_assignments supports_comma_separated_trim supports_comment_on
        supports_comment_optimizer_hint supports_connect_by supports_constraint_keyword_without_name
        supports_create_index_with_clause supports_create_view_comment_syntax supports_cte_without_as
        supports_data_type_signed_suffix supports_detach supports_dictionary_syntax supports_empty_projections
        supports_explain_with_utility_options supports_extract_comma_syntax supports_filter_during_aggregation
        supports_from_first_select supports_group_by_expr supports_group_by_with_modifier supports_install
        supports_interpolate supports_interval_options supports_key_column_option
        supports_left_associative_joins_without_parens supports_limit_by supports_limit_comma
        supports_load_extension supports_match_against supports_match_recognize
        supports_named_fn_args_with_assignment_operator supports_nested_comments supports_optimize_table
        supports_parens_around_table_factor supports_parenthesized_set_variables
        supports_partition_by_after_order_by supports_pipe_operator supports_prewhere
        supports_projection_trailing_commas supports_quote_delimited_string supports_select_format
        supports_select_item_multi_column_alias supports_select_wildcard_except supports_select_wildcard_exclude
        supports_select_wildcard_ilike supports_select_wildcard_rename supports_select_wildcard_replace
        supports_set_names supports_settings supports_start_transaction_modifier supports_string_escape_constant
        supports_struct_literal supports_try_convert supports_unicode_string_literal supports_update_order_by
        supports_user_host_grantee supports_values_as_table_factor supports_window_clause_named_window_reference
        supports_window_function_null_treatment_arg supports_with_fill supports_xml_expressions
    }
}
