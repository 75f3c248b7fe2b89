//! Settles a column's kind from the evidence of all its table's files, and says what the user should know of it.

use std::ops::Range;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, TimeUnit};
use nilas_scan::Error;

use super::calendar::{DateOrder, FIRST_SHORT_YEAR};
use super::evidence::{Class, Evidence, Example, First};
use super::kind::Kind;
use super::number::digits;
use crate::read::options::Options;

const NUMBERS: &[Class] = &[Class::Number, Class::Special];
const MOMENTS: &[Class] = &[Class::Moment, Class::Zoned];
const TIMES: &[Class] = &[Class::Time, Class::ShortTime];

/// A spreadsheet's count of days, for the years 1954 to 2064.
const SERIAL_DATES: Range<u32> = 20_000..60_000;
const DATE_WORDS: [&str; 7] = ["date", "datum", "datetime", "day", "at", "timestamp", "birthday"];

pub(crate) struct Judge<'a> {
    options: &'a Options,
    /// The orders that some column of dates proves for itself.
    proven: Vec<DateOrder>,
    pub(crate) notices: Vec<String>,
}

fn orders(evidence: &Evidence) -> Vec<DateOrder> {
    DateOrder::ALL.into_iter().filter(|&order| evidence.misfit_dates[order as usize].is_none()).collect()
}

impl<'a> Judge<'a> {
    pub(crate) fn new(options: &'a Options) -> Self {
        Self { options, proven: Vec::new(), notices: Vec::new() }
    }

    /// Learns from one column what may settle another.
    pub(crate) fn hear(&mut self, evidence: &Evidence) {
        if let [order] = orders(evidence)[..]
            && evidence.is_all(MOMENTS)
            && !self.proven.contains(&order)
        {
            self.proven.push(order);
        }
    }

    pub(crate) fn scalars(&mut self, name: &str, evidence: &Evidence) -> Kind {
        let unit = if evidence.has_nanoseconds { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        if evidence.is_all(&[Class::Boolean]) {
            Kind::Boolean
        } else if evidence.is_all(TIMES) && evidence.count(&[Class::Time]) != 0 {
            Kind::Time(unit)
        } else if evidence.is_all(NUMBERS) && evidence.count(&[Class::Number]) != 0 {
            self.numbers(name, evidence)
        } else if evidence.is_all(&[Class::Moment]) || evidence.is_all(&[Class::Zoned]) {
            self.moments(name, evidence, unit)
        } else {
            self.mixture(name, evidence)
        }
    }

    fn numbers(&mut self, name: &str, evidence: &Evidence) -> Kind {
        let (reading, first) = (&evidence.readings[0], evidence.first(Class::Number));
        let (needs, has_special) = (reading.needs, evidence.count(&[Class::Special]) != 0);
        let call = |mark: &str| self.options.call(&format!("decimal_separator => {mark}"));
        if reading.misfit.is_some() {
            let why = format!("which has another decimal separator than the rest; see {}", call("…"));
            return self.text(name, &reading.misfit, &why);
        }
        if let Some(example) = &evidence.doubtful_number {
            let why = format!("may have decimals or thousands; settle it with {} or ','", call("'.'"));
            return refused(Kind::Float, name, example, &why);
        }
        if let Some(example) = first.as_ref().filter(|first| needs.whole == 5 && may_be_serial_date(name, first)) {
            self.notices.push(format!(
                "'{}': column '{name}' is read as numbers, though {example} may be a spreadsheet's count of days \
                 since 1899-12-30",
                example.file
            ));
        }
        match (needs.fractional || has_special, needs.whole + needs.scale <= DECIMAL128_MAX_PRECISION.into()) {
            // Whole numbers in groups of three may as well be telephone numbers.
            _ if needs.spaced && !needs.marked => self.text(name, first, "as its digits are grouped by spaces"),
            (false, _) if !needs.beyond_long => Kind::Integer,
            (true, _) if !needs.beyond_double => Kind::Float,
            (_, true) if !has_special => Kind::Decimal(needs.scale as i8),
            _ => self.text(name, first, "or another number, since no numeric type holds all their digits"),
        }
    }

    fn moments(&mut self, name: &str, evidence: &Evidence, unit: TimeUnit) -> Kind {
        let zoned = evidence.is_all(&[Class::Zoned]);
        let kind = |order| if evidence.has_times { Kind::Timestamp { order, unit, zoned } } else { Kind::Date(order) };
        if evidence.has_nanoseconds && evidence.has_far_dates {
            let first = evidence.first(if zoned { Class::Zoned } else { Class::Moment });
            return self.text(name, first, "or another time, since no type holds both their years and nanoseconds");
        }
        let possible = orders(evidence);
        let order = match (self.options.date_order, &possible[..], &self.proven[..], &evidence.doubtful_date) {
            (Some(given), ..) => match &evidence.misfit_dates[given as usize] {
                Some(misfit) => {
                    return refused(kind(given), name, misfit, &format!("is no date in the order '{}'", given.name()));
                }
                None => given,
            },
            (_, [], ..) => {
                return self.text(name, &evidence.misfit_dates[0], "while other dates in it have the day first");
            }
            (_, &[order], ..) | (_, &[order, ..], _, None) => order,
            (_, _, &[order], _) if possible.contains(&order) => order,
            (_, &[order, ..], _, Some(example)) => {
                let call = self.options.call(&format!("date_order => '{}'", order.name()));
                let others: String = possible[1..].iter().map(|other| format!(" or '{}'", other.name())).collect();
                let why = format!("does not tell the day from the month or the year; settle it with {call}{others}");
                return refused(kind(order), name, example, &why);
            }
        };
        if let Some(example) = &evidence.short_year {
            let (file, last) = (&example.file, FIRST_SHORT_YEAR + 99);
            self.notices.push(format!(
                "'{file}': column '{name}' has years of two digits, as in {example}; they are read as \
                 {FIRST_SHORT_YEAR} to {last}"
            ));
        }
        kind(order)
    }

    /// Text, with a notice if at least half of the values suggest a type.
    fn mixture(&mut self, name: &str, evidence: &Evidence) -> Kind {
        let is_most = |classes: &[Class]| evidence.count(classes) * 2 >= evidence.total();
        let (usual, what): (&[Class], _) = match () {
            _ if evidence.count(&[Class::Code]) != 0 => return Kind::Text,
            _ if is_most(&[Class::Quoted]) => {
                let why = "a number in quotes; cast the column to sort or compare it as numbers";
                return self.text(name, evidence.first(Class::Quoted), why);
            }
            _ if is_most(&[Class::Number, Class::Dressed]) => (NUMBERS, "a plain number"),
            _ if is_most(&[Class::Zoned]) => (&[Class::Zoned], "a time with its offset from UTC"),
            _ if is_most(&[Class::Moment]) => (&[Class::Moment], "a date like the others"),
            _ if is_most(&[Class::Moment, Class::Zoned, Class::OddMoment]) => {
                (MOMENTS, "a spelling of dates that is read; to_timestamp takes a format")
            }
            _ if evidence.is_all(&[Class::ShortTime]) => (&[], "plainly a time of day"),
            _ if is_most(TIMES) => (TIMES, "a time of day"),
            _ if is_most(&[Class::Boolean]) => (&[Class::Boolean], "true or false"),
            _ => return Kind::Text,
        };
        let mut odd = Class::ALL.into_iter().filter(|class| !usual.contains(class));
        self.text(name, &odd.find_map(|class| evidence.first(class).clone()), &format!("which is not {what}"))
    }

    fn text(&mut self, name: &str, cause: &First, why: &str) -> Kind {
        if let Some(example) = cause {
            self.notices.push(format!("'{}': column '{name}' is text because of {example}, {why}", example.file));
        }
        Kind::Text
    }
}

fn may_be_serial_date(name: &str, first: &Example) -> bool {
    let is_date_word = |word: &str| DATE_WORDS.iter().any(|known| word.eq_ignore_ascii_case(known));
    let (whole, _) = digits(first.excerpt.trim_start_matches('\''));
    name.split(|found: char| !found.is_alphabetic()).any(is_date_word)
        && whole.parse().is_ok_and(|days| SERIAL_DATES.contains(&days))
}

fn refused(kind: Kind, name: &str, example: &Example, why: &str) -> Kind {
    Kind::Refused(Box::new(kind), Error::invalid(format!("column '{name}': {example} {why}")).in_file(&example.file))
}
