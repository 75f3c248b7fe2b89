//! What the values of one column have shown. Evidence from pieces and from files merges without loss.

use std::fmt::{self, Display};
use std::sync::Arc;

use super::calendar::{DateOrder, Moment, resembles_a_moment, time_of_day};
use super::number::{Mark, Needs, Number, is_code, is_special};

/// After this many words, and little else, a column is text and no notice will say why. Its values need no study.
const PLAINLY_TEXT: u64 = 32;

const EXCERPT_CHARACTERS: usize = 40;

/// What programs write for a missing value. These are NULL among numbers or dates, and stay text among text.
const USUAL_NULLS: [&str; 7] = ["NA", "N/A", "#N/A", "<NA>", "NULL", "None", r"\N"];

pub(crate) fn is_usual_null(text: &str) -> bool {
    USUAL_NULLS.iter().any(|usual| text.eq_ignore_ascii_case(usual))
}

/// Whether it is a number or a date, which a column's name rarely is.
pub(crate) fn is_typed(text: &str) -> bool {
    let is_number = |mark| Number::parse(text, mark).is_some();
    is_number(Mark::Point) || is_number(Mark::Comma) || is_code(text) || Moment::parse(text).is_some()
}

/// The start of `text` in quotes, safe to print on one line.
pub(crate) fn excerpt(text: &str) -> String {
    let mut shown = text.chars().map(|found| if found.is_control() { ' ' } else { found });
    let start: String = shown.by_ref().take(EXCERPT_CHARACTERS).collect();
    format!("'{start}{}'", if shown.next().is_some() { "…" } else { "" })
}

#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) file: &'a Arc<str>,
    pub(crate) line: u64,
}

/// A value that a message can quote.
#[derive(Debug)]
pub(super) struct Example {
    pub(super) file: Arc<str>,
    line: u64,
    pub(super) excerpt: String,
}

impl Display for Example {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} on line {}", self.excerpt, self.line)
    }
}

/// The first value of some sort, if there has been one.
pub(super) type First = Option<Arc<Example>>;

fn note(first: &mut First, text: &str, place: Place) {
    first.get_or_insert_with(|| {
        Arc::new(Example { file: place.file.clone(), line: place.line, excerpt: excerpt(text) })
    });
}

fn keep(first: &mut First, later: &First) {
    if first.is_none() {
        first.clone_from(later);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Class {
    Text,
    /// A number with a unit, a currency or an accountant's sign.
    Dressed,
    /// A JSON string that holds a number with decimals.
    Quoted,
    /// A date or a time in a spelling that is not read.
    OddMoment,
    /// Digits that must stay as they are.
    Code,
    Boolean,
    Number,
    /// NaN or an infinity.
    Special,
    Moment,
    /// A moment with its offset from UTC.
    Zoned,
    Time,
    /// Such as `3:15`, which may as well be a score or a duration.
    ShortTime,
}

impl Class {
    pub(super) const ALL: [Self; 12] = {
        use Class::*;
        [Text, Dressed, Quoted, OddMoment, Code, Boolean, Number, Special, Moment, Zoned, Time, ShortTime]
    };
}

/// The column's numbers, as one decimal mark would have them.
#[derive(Clone, Debug, Default)]
pub(super) struct Reading {
    pub(super) needs: Needs,
    pub(super) misfit: First,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    counts: [u64; Class::ALL.len()],
    firsts: [First; Class::ALL.len()],
    /// By [`Mark`]. Once a file's marks are settled, the first is the reading that holds.
    pub(super) readings: [Reading; 2],
    /// A number whose value depends on the mark.
    pub(super) doubtful_number: First,
    /// By [`DateOrder`]: a date that the order cannot read.
    pub(super) misfit_dates: [First; 3],
    /// A date whose value depends on the order.
    pub(super) doubtful_date: First,
    pub(super) short_year: First,
    pub(super) has_times: bool,
    pub(super) has_nanoseconds: bool,
    /// Whether a moment lies outside the years that 64 bits of nanoseconds cover.
    pub(super) has_far_dates: bool,
}

impl Evidence {
    pub(crate) fn is_empty(&self) -> bool {
        self.total() == 0
    }

    pub(super) fn total(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub(super) fn count(&self, classes: &[Class]) -> u64 {
        classes.iter().map(|&class| self.counts[class as usize]).sum()
    }

    /// Whether there are values, and all are of these classes.
    pub(super) fn is_all(&self, classes: &[Class]) -> bool {
        !self.is_empty() && self.count(classes) == self.total()
    }

    pub(super) fn first(&self, class: Class) -> &First {
        &self.firsts[class as usize]
    }

    fn tally(&mut self, class: Class, text: &str, place: Place) {
        self.counts[class as usize] += 1;
        note(&mut self.firsts[class as usize], text, place);
    }

    /// Counts one more value as text without a look at it, if the column is plainly text.
    pub(crate) fn takes_any_text(&mut self) -> bool {
        let words = self.counts[Class::Text as usize];
        let is_plain = words >= PLAINLY_TEXT && words * 4 > self.total() * 3;
        self.counts[Class::Text as usize] += u64::from(is_plain);
        is_plain
    }

    /// A cell of a sheet, trimmed and not empty.
    pub(crate) fn cell(&mut self, text: &str, place: Place) {
        let class = if is_code(text) {
            Class::Code
        } else if self.number_in_any_style(text, place) {
            Class::Number
        } else if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            Class::Boolean
        } else {
            self.spelt_out(text, place).unwrap_or_else(|| if is_dressed(text) { Class::Dressed } else { Class::Text })
        };
        self.tally(class, text, place);
    }

    pub(crate) fn json_string(&mut self, text: &str, place: Place) {
        let has_decimals = Number::parse(text, Mark::Point).is_some_and(|number| !number.fraction.is_empty());
        let class = if has_decimals { Class::Quoted } else { self.spelt_out(text, place).unwrap_or(Class::Text) };
        self.tally(class, text, place);
    }

    /// A number, `true` or `false`.
    pub(crate) fn json_literal(&mut self, text: &str, place: Place) {
        let number = Number::parse(text, Mark::Point);
        number.iter().for_each(|number| self.readings[0].needs.merge(&Needs::of(number)));
        let other = if matches!(text, "true" | "false") { Class::Boolean } else { Class::Text };
        self.tally(number.map_or(other, |_| Class::Number), text, place);
    }

    fn number_in_any_style(&mut self, text: &str, place: Place) -> bool {
        let parse = |mark| Number::parse(text, mark).filter(|number| !number.looks_like_a_code(text));
        let point = parse(Mark::Point);
        let is_plain = point.is_some_and(|number| number.fraction.is_empty() && number.group != Some(','));
        let by_point = point.as_ref().map(Needs::of);
        let by_comma = if is_plain { by_point } else { parse(Mark::Comma).as_ref().map(Needs::of) };
        match (by_point, by_comma) {
            (None, None) => return false,
            (Some(_), Some(_)) if !is_plain => note(&mut self.doubtful_number, text, place),
            _ => {}
        }
        for (reading, needs) in self.readings.iter_mut().zip([by_point, by_comma]) {
            match needs {
                Some(needs) => reading.needs.merge(&needs),
                None => note(&mut reading.misfit, text, place),
            }
        }
        true
    }

    /// The class of a value that JSON, too, can only write as a string.
    fn spelt_out(&mut self, text: &str, place: Place) -> Option<Class> {
        let Some(moment) = Moment::parse(text) else {
            let time = time_of_day(text).inspect(|time| self.has_nanoseconds |= time % 1000 != 0);
            return match time {
                Some(_) if text.len() < "03:15".len() => Some(Class::ShortTime),
                Some(_) => Some(Class::Time),
                None if is_special(text) => Some(Class::Special),
                None => resembles_a_moment(text).then_some(Class::OddMoment),
            };
        };
        let one = moment.days.iter().flatten().next();
        for order in DateOrder::ALL {
            match &moment.days[order as usize] {
                None => note(&mut self.misfit_dates[order as usize], text, place),
                Some(days) if Some(days) != one => note(&mut self.doubtful_date, text, place),
                Some(_) => self.has_far_dates |= moment.nanoseconds(order).is_some_and(|at| i64::try_from(at).is_err()),
            }
        }
        if moment.short_year {
            note(&mut self.short_year, text, place);
        }
        self.has_times |= moment.time.is_some();
        self.has_nanoseconds |= moment.time.is_some_and(|time| time % 1000 != 0);
        Some(if moment.offset.is_some() { Class::Zoned } else { Class::Moment })
    }

    pub(crate) fn merge(&mut self, later: &Self) {
        self.counts.iter_mut().zip(later.counts).for_each(|(count, more)| *count += more);
        self.firsts.iter_mut().zip(&later.firsts).for_each(|(first, later)| keep(first, later));
        for (reading, later) in self.readings.iter_mut().zip(&later.readings) {
            reading.needs.merge(&later.needs);
            keep(&mut reading.misfit, &later.misfit);
        }
        self.misfit_dates.iter_mut().zip(&later.misfit_dates).for_each(|(first, later)| keep(first, later));
        keep(&mut self.doubtful_number, &later.doubtful_number);
        keep(&mut self.doubtful_date, &later.doubtful_date);
        keep(&mut self.short_year, &later.short_year);
        self.has_times |= later.has_times;
        self.has_nanoseconds |= later.has_nanoseconds;
        self.has_far_dates |= later.has_far_dates;
    }
}

fn is_dressed(text: &str) -> bool {
    let is_dress = |found: char| found.is_whitespace() || "$€£¥₹%()-".contains(found);
    let bare = text.trim_matches(is_dress);
    // A unit in letters stands apart from its number; otherwise 12A, a house's number, would have one.
    let unit = bare.split_once(' ').filter(|(_, unit)| unit.len() <= 3 && unit.chars().all(char::is_alphabetic));
    let bare = unit.map_or(bare, |(number, _)| number);
    let numbers = |text| [Mark::Point, Mark::Comma].into_iter().filter_map(move |mark| Number::parse(text, mark));
    // With decimals it is no house's number, wherever the letters stand: EUR 1.50, R$1,50, 1.5kg.
    let unlettered = bare.trim_matches(|found: char| found.is_uppercase() || is_dress(found));
    let unlettered = unlettered.trim_end_matches(char::is_alphabetic);
    bare.len() < text.len() && numbers(bare).next().is_some()
        || unlettered.len() < text.len() && numbers(unlettered).any(|number| !number.fraction.is_empty())
}
