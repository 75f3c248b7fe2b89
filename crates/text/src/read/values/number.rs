//! Numbers as they are written, with a decimal point or a decimal comma, and what it takes to hold them.

/// A double holds every decimal of this many digits, short of the ends of its range.
const SAFE_DIGITS: usize = 15;
const SAFE_SCALE: i64 = 290;

/// From this length on, digits after a plus sign are a telephone number.
const TELEPHONE_DIGITS: usize = 7;

/// What separates a number's whole part from its fraction. The other one may group thousands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Number<'a> {
    negative: bool,
    /// With its group separators.
    whole: &'a str,
    whole_digits: usize,
    pub(super) group: Option<char>,
    pub(super) fraction: &'a str,
    exponent: Option<i32>,
}

/// Splits off the digits at the start.
pub(super) fn digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

/// Whether it is digits that arithmetic would spoil: with a leading zero, or a telephone number.
pub(super) fn is_code(text: &str) -> bool {
    let (found, rest) = digits(text.strip_prefix(['+', '-']).unwrap_or(text));
    let is_telephone = text.starts_with('+') && found.len() >= TELEPHONE_DIGITS;
    rest.is_empty() && (is_telephone || found.len() > 1 && found.starts_with('0'))
}

/// Whether it is NaN or an infinity.
pub(super) fn is_special(text: &str) -> bool {
    let word = text.strip_prefix(['+', '-']).unwrap_or(text);
    ["nan", "inf", "infinity"].iter().any(|special| word.eq_ignore_ascii_case(special))
}

impl<'a> Number<'a> {
    pub(super) fn parse(text: &'a str, mark: Mark) -> Option<Self> {
        let (point, thousands) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
        let (negative, unsigned) = match text.strip_prefix(['-', '−']) {
            Some(rest) => (true, rest),
            None => (false, text.strip_prefix('+').unwrap_or(text)),
        };
        let (lead, mut rest) = digits(unsigned);
        let is_group = |found: &char| *found == thousands || matches!(found, ' ' | '\u{a0}' | '\u{202f}' | '\'' | '’');
        let (group, mut whole_digits) = (rest.chars().next().filter(is_group), lead.len());
        if lead.starts_with('0') && (lead.len() > 1 || group.is_some()) {
            return None;
        }
        // In India, the groups before the last have two digits: 12,34,567.
        let mut by_twos = None;
        while let Some((found, after)) = group.and_then(|group| rest.strip_prefix(group)).map(digits) {
            let is_last = group.is_none_or(|group| !after.starts_with(group));
            let by_twos = *by_twos.get_or_insert(group == Some(',') && found.len() == 2);
            let usual = if by_twos { 2 } else { 3 };
            if found.len() != if is_last { 3 } else { usual } || !(1..=usual).contains(&lead.len()) {
                return None;
            }
            (rest, whole_digits) = (after, whole_digits + found.len());
        }
        let whole = &unsigned[..unsigned.len() - rest.len()];
        let (fraction, rest) = match rest.strip_prefix(point).map(digits) {
            Some(("", _)) => return None,
            Some(split) => split,
            None if whole.is_empty() => return None,
            None => ("", rest),
        };
        let exponent = match rest.strip_prefix(['e', 'E']) {
            Some(exponent) => Some(exponent.parse().ok()?),
            None if rest.is_empty() => None,
            None => return None,
        };
        Some(Self { negative, whole, whole_digits, group, fraction, exponent })
    }

    /// Whether a sheet is likelier to mean a code by it, such as `12E45` or `192.168.100.200`.
    pub(super) fn looks_like_a_code(&self, text: &str) -> bool {
        let is_address = || self.whole.split('.').filter(|part| part.parse::<u8>().is_ok()).count() == 4;
        let is_signed = || text.trim_end_matches(|found: char| found.is_ascii_digit()).ends_with(['+', '-']);
        let has_odd_exponent = || self.exponent.is_some() && self.whole_digits > 1 && !is_signed();
        self.fraction.is_empty() && (has_odd_exponent() || self.group == Some('.') && is_address())
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.whole.bytes().filter(u8::is_ascii_digit).chain(self.fraction.bytes())
    }

    /// The digits after the point, once the exponent is applied. It may be negative.
    fn scale(&self) -> i64 {
        self.fraction.len() as i64 - i64::from(self.exponent.unwrap_or(0))
    }

    /// The number times ten to the power of `scale`, if that is whole and fits.
    pub(super) fn scaled(&self, scale: i8) -> Option<i128> {
        let add = |sum: i128, digit: u8| sum.checked_mul(10)?.checked_add((digit - b'0').into());
        let factor = 10i128.checked_pow((i64::from(scale) - self.scale()).try_into().ok()?)?;
        let value = self.digits().try_fold(0, add)?.checked_mul(factor)?;
        Some(if self.negative { -value } else { value })
    }

    pub(super) fn float(&self) -> Option<f64> {
        let mut text = String::from(if self.negative { "-" } else { "" });
        text.extend(self.digits().map(char::from));
        format!("{text}e{}", -self.scale()).parse().ok()
    }

    /// Whether a double gives back the digits that were written.
    fn fits_a_double(&self) -> bool {
        let (count, in_range) = (self.whole_digits + self.fraction.len(), self.scale().abs() < SAFE_SCALE);
        if count <= SAFE_DIGITS && in_range {
            return true;
        }
        let written: String = self.digits().map(char::from).collect();
        let written = written.trim_matches('0');
        let Some(value) = self.float().filter(|value| value.is_finite()) else { return false };
        let agrees = |printed: String| {
            let mantissa = printed.split('e').next().unwrap_or_default().bytes().filter(u8::is_ascii_digit);
            mantissa.eq(written.bytes())
        };
        // Programs print either the fewest digits that tell a double, or a fixed number of them. Neither prints an id.
        let is_bare = self.fraction.is_empty() && self.exponent.is_none();
        written.is_empty()
            || agrees(format!("{value:e}"))
            || !is_bare && written.len() < usize::from(u8::MAX) && agrees(format!("{value:.*e}", written.len() - 1))
    }
}

/// What a type needs, to hold each of some numbers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Needs {
    /// The most digits before the point, and after it.
    pub(super) whole: i64,
    pub(super) scale: i64,
    /// Whether any is written with a fraction or an exponent.
    pub(super) fractional: bool,
    pub(super) beyond_long: bool,
    pub(super) beyond_double: bool,
    /// Whether any has a decimal mark, and whether any is grouped by plain spaces.
    pub(super) marked: bool,
    pub(super) spaced: bool,
}

impl Needs {
    pub(super) fn of(number: &Number) -> Self {
        Self {
            whole: number.whole_digits as i64 + i64::from(number.exponent.unwrap_or(0)),
            scale: number.scale(),
            fractional: !number.fraction.is_empty() || number.exponent.is_some(),
            beyond_long: number.whole_digits > i64::MAX.ilog10() as usize
                && number.scaled(0).is_none_or(|value| i64::try_from(value).is_err()),
            beyond_double: !number.fits_a_double(),
            marked: !number.fraction.is_empty(),
            spaced: number.group == Some(' '),
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.whole = self.whole.max(other.whole);
        self.scale = self.scale.max(other.scale);
        self.fractional |= other.fractional;
        self.beyond_long |= other.beyond_long;
        self.beyond_double |= other.beyond_double;
        self.marked |= other.marked;
        self.spaced |= other.spaced;
    }
}
