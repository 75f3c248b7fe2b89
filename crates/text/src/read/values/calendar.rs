//! Dates and times as they are written. A date is kept under each order of day, month and year that it allows.

use std::ops::RangeInclusive;

use chrono::{Month, NaiveDate, Weekday};

use super::number::digits;

pub(super) const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;

/// As in POSIX, a year of two digits lies in the hundred years from this one.
pub(super) const FIRST_SHORT_YEAR: u32 = 1969;

/// The years that a number among words, or in a header, is likely to mean.
pub(crate) const LIKELY_YEARS: RangeInclusive<u32> = 1900..=2100;

/// What follows each of a date's three numbers. The last may be left out.
const SEPARATORS: [[&str; 3]; 7] = [
    ["-", "-", ""],
    ["/", "/", ""],
    [". ", ". ", "."],
    [".", ".", "."],
    [" ", " ", ""],
    ["年", "月", "日"],
    ["년 ", "월 ", "일"],
];

/// What lies between the parts of a date that names its month.
const GAPS: [char; 5] = [' ', '-', '/', '.', ','];

/// More bytes than a month's name, or a time with its zone, takes.
const LONGEST_ODD_PART: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

impl DateOrder {
    pub(super) const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];

    pub(super) fn name(self) -> &'static str {
        ["dmy", "mdy", "ymd"][self as usize]
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|order| name.eq_ignore_ascii_case(order.name()))
    }
}

/// A date, perhaps with a time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    /// Days since 1970 under each [`DateOrder`]. At least one is there.
    pub(super) days: [Option<i32>; 3],
    pub(super) short_year: bool,
    /// Nanoseconds since midnight.
    pub(super) time: Option<i64>,
    /// Nanoseconds ahead of UTC.
    pub(super) offset: Option<i64>,
}

impl Moment {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (days, short_year, rest) = date(text).filter(|(days, ..)| days.iter().any(Option::is_some))?;
        if rest.is_empty() {
            return Some(Self { days, short_year, time: None, offset: None });
        }
        let rest = rest.strip_prefix(", ").or_else(|| rest.strip_prefix(['T', ' ']))?;
        let (time, rest) = clock(rest.trim_start())?;
        let offset = if rest.is_empty() { None } else { Some(offset(rest.trim_start())?) };
        Some(Self { days, short_year, time: Some(time), offset })
    }

    /// Nanoseconds since 1970, in UTC if it has an offset.
    pub(super) fn nanoseconds(&self, order: DateOrder) -> Option<i128> {
        let time = self.time.unwrap_or(0) - self.offset.unwrap_or(0);
        Some(i128::from(self.days[order as usize]?) * i128::from(DAY) + i128::from(time))
    }
}

/// A time of day alone, in nanoseconds.
pub(super) fn time_of_day(text: &str) -> Option<i64> {
    clock(text).filter(|(_, rest)| rest.is_empty()).map(|(time, _)| time)
}

/// Splits off a number of at most `most` digits, and tells how many it has.
fn number(text: &str, most: usize) -> Option<(u32, usize, &str)> {
    let (found, rest) = digits(text);
    let value = || found.bytes().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
    (1..=most).contains(&found.len()).then(|| (value(), found.len(), rest))
}

fn two_digits(text: &str, below: u32) -> Option<(i64, &str)> {
    let (value, width, rest) = number(text, 2)?;
    (width == 2 && value < below).then_some((value.into(), rest))
}

fn word(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !byte.is_ascii_alphabetic()).unwrap_or(text.len()))
}

fn month_name(text: &str) -> Option<(u32, &str)> {
    let (name, rest) = word(text);
    let month = if name.eq_ignore_ascii_case("sept") { Month::September } else { name.parse().ok()? };
    Some((month.number_from_month(), rest))
}

fn day(year: u32, width: usize, month: u32, day: u32) -> Option<i32> {
    let year = match width {
        4 => year,
        2 => FIRST_SHORT_YEAR + (year + 100 - FIRST_SHORT_YEAR % 100) % 100,
        _ => return None,
    };
    NaiveDate::from_ymd_opt(year as i32, month, day).map(|date| date.to_epoch_days())
}

/// The day of a date that names its month, as `1` or `1st`, and what follows the gap after it.
fn day_of_month(text: &str) -> Option<(u32, &str)> {
    let (value, _, rest) = number(text, 2)?;
    let rest = ["st", "nd", "rd", "th"].iter().find_map(|ending| rest.strip_prefix(ending)).unwrap_or(rest);
    Some((value, rest.trim_start_matches(GAPS)))
}

/// The date under each order, whether its year has two digits, and what follows it.
fn date(text: &str) -> Option<([Option<i32>; 3], bool, &str)> {
    let (name, rest) = word(text);
    let text = if name.parse::<Weekday>().is_ok() { rest.trim_start_matches([',', ' ']) } else { text };
    date_in_digits(text).or_else(|| date_with_a_name(text))
}

fn date_with_a_name(text: &str) -> Option<([Option<i32>; 3], bool, &str)> {
    let (month, of_month, rest) = match month_name(text) {
        Some((month, rest)) => day_of_month(rest.trim_start_matches(GAPS)).map(|(day, rest)| (month, day, rest))?,
        None => {
            let (of_month, rest) = day_of_month(text)?;
            let (month, rest) = month_name(rest)?;
            (month, of_month, rest.trim_start_matches(GAPS))
        }
    };
    let (year, width, rest) = number(rest, 4)?;
    Some(([day(year, width, month, of_month); 3], width == 2, rest))
}

fn date_in_digits(text: &str) -> Option<([Option<i32>; 3], bool, &str)> {
    let (a, a_width, rest) = number(text, 4)?;
    let ([first, second, last], rest) =
        SEPARATORS.into_iter().find_map(|marks| Some((marks, rest.strip_prefix(marks[0])?)))?;
    let (b, b_width, rest) = match number(rest, 2) {
        Some(_) if first == " " => return None,
        Some(found) => found,
        None => month_name(rest).filter(|_| a_width == 4).map(|(month, rest)| (month, 0, rest))?,
    };
    let (c, c_width, rest) = number(rest.strip_prefix(second)?, if a_width == 4 { 2 } else { 4 })?;
    let rest = rest.strip_prefix(last).unwrap_or(rest);
    let days = match (a_width, b_width, c_width) {
        (4, ..) => return Some(([day(a, 4, b, c); 3], false, rest)),
        (3, ..) => return None,
        _ if first != second => return None,
        (2, 2, 2) => [day(c, 2, b, a), day(c, 2, a, b), day(a, 2, b, c)],
        // Otherwise 1.2.10, the number of a version, would be a date.
        (.., 2) if first != "/" => return None,
        _ => [day(c, c_width, b, a), day(c, c_width, a, b), None],
    };
    Some((days, c_width == 2, rest))
}

/// Whether text that is no [`Moment`] looks like one: its time or zone is unknown, or its month's language is.
pub(super) fn resembles_a_moment(text: &str) -> bool {
    let has_odd_time = |(days, _, rest): ([Option<i32>; 3], bool, &str)| {
        days.iter().any(Option::is_some) && rest.len() <= LONGEST_ODD_PART && rest.contains(':')
    };
    let has_odd_month = |(of_month, rest): (u32, &str)| {
        let after = rest.trim_start_matches(|found: char| found.is_alphabetic() || GAPS.contains(&found));
        let is_year = number(after, 4).is_some_and(|(year, ..)| LIKELY_YEARS.contains(&year));
        (1..=31).contains(&of_month) && (3..=LONGEST_ODD_PART).contains(&(rest.len() - after.len())) && is_year
    };
    date(text).is_some_and(has_odd_time) || day_of_month(text).is_some_and(has_odd_month)
}

fn clock(text: &str) -> Option<(i64, &str)> {
    let (hour, _, rest) = number(text, 2)?;
    let (minute, mut rest) = two_digits(rest.strip_prefix(':')?, 60)?;
    let (mut second, mut fraction) = (0, 0);
    if let Some(after) = rest.strip_prefix(':') {
        (second, rest) = two_digits(after, 60)?;
        if let Some(after) = rest.strip_prefix(['.', ',']) {
            let (value, width, after) = number(after, 9)?;
            (fraction, rest) = (i64::from(value) * 10i64.pow(9 - width as u32), after);
        }
    }
    let (half, after) = word(rest.trim_start());
    let (hour, rest) = match ["am", "pm"].iter().position(|known| half.eq_ignore_ascii_case(known)) {
        Some(half) if (1..=12).contains(&hour) => (hour % 12 + 12 * half as u32, after),
        None if hour < 24 => (hour, rest),
        _ => return None,
    };
    Some(((i64::from(hour) * 3600 + minute * 60 + second) * SECOND + fraction, rest))
}

fn offset(text: &str) -> Option<i64> {
    if matches!(text, "Z" | "UTC" | "GMT") {
        return Some(0);
    }
    let (hours, minutes) = text.strip_prefix(['+', '-'])?.split_at_checked(2)?;
    let minutes = if minutes.is_empty() { "00" } else { minutes.strip_prefix(':').unwrap_or(minutes) };
    let ((hours, _), (minutes, rest)) = (two_digits(hours, 24)?, two_digits(minutes, 60)?);
    let ahead = (hours * 60 + minutes) * 60 * SECOND;
    rest.is_empty().then_some(if text.starts_with('-') { -ahead } else { ahead })
}
