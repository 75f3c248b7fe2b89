//! Random columns of each flat type, and the ways a writer may encode them.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use datafusion::common::ScalarValue;
use parquet::basic::Encoding;
use rand::Rng;
use rand::rngs::StdRng;

use crate::support::pick;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    UnsignedInt,
    UnsignedBigInt,
    Float,
    Double,
    /// Its precision decides whether it is stored in 4, 8 or more bytes.
    Decimal(u8),
    Date,
    Timestamp,
    Text,
    /// Longer than statistics keep, and than a view holds inline.
    LongText,
    Binary,
    Fixed,
}

use Kind::*;

impl Kind {
    pub const ALL: [Kind; 20] = [
        Boolean,
        TinyInt,
        SmallInt,
        Int,
        BigInt,
        UnsignedInt,
        UnsignedBigInt,
        Float,
        Double,
        Double,
        Decimal(9),
        Decimal(18),
        Decimal(30),
        Date,
        Timestamp,
        Text,
        Text,
        LongText,
        Binary,
        Fixed,
    ];

    /// The value numbered `n`. Values lie on both sides of zero, and unsigned ones on both sides of the sign bit.
    pub fn value(self, n: i64) -> ScalarValue {
        let float = match n {
            -1 => -0.0,
            1 => f64::NAN,
            -4 => -f64::NAN,
            -3 => f64::NEG_INFINITY,
            3 => f64::INFINITY,
            _ => n as f64 / 4.0,
        };
        let text =
            if n == 0 { String::new() } else { format!("{}{}", ["a", "B", "é", "a_%"][n.rem_euclid(4) as usize], n) };
        match self {
            Boolean => (n % 2 == 0).into(),
            TinyInt => (n as i8).into(),
            SmallInt => (n as i16).into(),
            Int => (n as i32 * 3).into(),
            BigInt => (n * 5_000_000_011).into(),
            UnsignedInt => (((1 << 31) + n) as u32).into(),
            UnsignedBigInt => (1u64 << 63).wrapping_add_signed(n).into(),
            Float => (float as f32).into(),
            Double => float.into(),
            Decimal(digits) => {
                ScalarValue::Decimal128(Some(i128::from(n) * (10i128.pow(u32::from(digits) - 7) + 1)), digits, 2)
            }
            Date => ScalarValue::Date32(Some(n as i32)),
            Timestamp => ScalarValue::TimestampMicrosecond(Some(n * 999_999_937), None),
            Text => ScalarValue::Utf8View(Some(text)),
            LongText => ScalarValue::Utf8View(Some(format!("{}{text}", "shared prefix ".repeat(5)))),
            Binary => ScalarValue::BinaryView(Some(n.to_be_bytes()[4 + n.rem_euclid(2) as usize..].to_vec())),
            Fixed => ScalarValue::FixedSizeBinary(3, Some(n.to_be_bytes()[5..].to_vec())),
        }
    }

    pub fn literal(self, n: i64) -> String {
        let hex = |bytes: &[u8]| format!("X'{}'", String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))));
        match self.value(n) {
            ScalarValue::Utf8View(Some(text)) => format!("'{text}'"),
            ScalarValue::BinaryView(Some(bytes)) => format!("arrow_cast({}, 'BinaryView')", hex(&bytes)),
            ScalarValue::FixedSizeBinary(_, Some(bytes)) => {
                format!("arrow_cast({}, 'FixedSizeBinary(3)')", hex(&bytes))
            }
            ScalarValue::TimestampMicrosecond(Some(micros), _) => format!("to_timestamp_micros({micros})"),
            value if self == Boolean || value.data_type().is_integer() => value.to_string(),
            value => {
                let text = arrow::util::display::array_value_to_string(&value.to_array().unwrap(), 0).unwrap();
                format!("arrow_cast('{text}', '{}')", value.data_type())
            }
        }
    }

    pub fn encodings(self) -> &'static [Encoding] {
        use Encoding::*;
        match self {
            Boolean => &[PLAIN, RLE],
            Float | Double => &[PLAIN, BYTE_STREAM_SPLIT],
            Text | LongText | Binary => &[PLAIN, PLAIN, DELTA_BYTE_ARRAY, DELTA_LENGTH_BYTE_ARRAY],
            Fixed | Decimal(30) => &[PLAIN, DELTA_BYTE_ARRAY, BYTE_STREAM_SPLIT],
            _ => &[PLAIN, PLAIN, DELTA_BINARY_PACKED, BYTE_STREAM_SPLIT],
        }
    }
}

#[derive(Debug)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    pub distinct: u32,
}

impl Column {
    /// The number of a value that the column may hold, or of one just outside.
    pub fn any_number(&self, random: &mut StdRng) -> i64 {
        match random.random_range(0..5) {
            0 => random.random_range(-3..=3),
            _ => self.number(random.random_range(0..self.distinct + 2)) - 1,
        }
    }

    pub fn number(&self, code: u32) -> i64 {
        i64::from(code) - i64::from(self.distinct / 2)
    }

    /// Codes that are scattered, in runs, or sorted, with NULLs that are absent, scattered or in runs.
    pub fn random_codes(&self, random: &mut StdRng, rows: usize) -> Vec<Option<u32>> {
        let (longest_run, sorted) = (pick(random, &[1, 1, 3, 20, 300]), random.random_bool(0.3));
        let (nulls, null_runs) = (pick(random, &[0.0, 0.0, 0.0, 0.01, 0.1, 0.5, 0.95, 1.0]), random.random());
        let mut codes = Vec::new();
        while codes.len() < rows {
            let code = match sorted {
                true => (codes.len() * self.distinct as usize / rows) as u32,
                false => random.random_range(0..self.distinct),
            };
            let run_is_null = random.random_bool(nulls);
            for _ in 0..random.random_range(1..=longest_run) {
                codes.push(Some(code).filter(|_| if null_runs { !run_is_null } else { !random.random_bool(nulls) }));
            }
        }
        codes.truncate(rows);
        codes
    }

    pub fn array(&self, codes: Vec<Option<u32>>) -> ArrayRef {
        let values = ScalarValue::iter_to_array((0..self.distinct).map(|code| self.kind.value(self.number(code))));
        take(&values.unwrap(), &UInt32Array::from(codes), None).unwrap()
    }
}
