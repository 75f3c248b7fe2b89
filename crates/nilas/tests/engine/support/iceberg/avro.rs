//! Writes JSON records as an Avro file whose header holds the schema exactly as given.

use std::collections::HashMap;

use apache_avro::types::Value as Avro;
use apache_avro::{Codec, Schema, Writer, to_avro_datum};
use serde_json::{Value, from_value};

const SYNC_MARKER: [u8; 16] = *b"sixteen bytes...";

/// Bytes are arrays of numbers in `records`, and floats are text, so that NaN can be written.
pub fn container(schema: &Value, records: &[Value], properties: &[(&str, String)], deflate: bool) -> Vec<u8> {
    let (codec, name) = if deflate { (Codec::Deflate(Default::default()), "deflate") } else { (Codec::Null, "null") };
    let own = [("avro.schema", schema.to_string()), ("avro.codec", name.to_owned())];
    let header = properties.iter().chain(&own).map(|(key, text)| (key.to_string(), Avro::Bytes(text.clone().into())));
    let mut bytes = b"Obj\x01".to_vec();
    // One entry at a time, as a block each, so that the same table always has the same bytes.
    for entry in header {
        let map = to_avro_datum(&Schema::map(Schema::Bytes), Avro::Map(HashMap::from([entry]))).unwrap();
        bytes.extend(&map[..map.len() - 1]);
    }
    bytes.push(0);
    bytes.extend(SYNC_MARKER);

    // Logical types do not change the encoding, and without them every value is a plain one.
    let plain = Schema::parse_str(&schema.to_string().replace("logicalType", "note")).unwrap();
    let mut writer = Writer::append_to_with_codec(&plain, bytes, codec, SYNC_MARKER);
    for record in records {
        writer.append_value_ref(&encode(schema, record)).unwrap();
    }
    writer.into_inner().unwrap()
}

fn encode(schema: &Value, value: &Value) -> Avro {
    if let Some(branches) = schema.as_array() {
        let branch = usize::from(!value.is_null());
        return Avro::Union(branch as u32, Box::new(encode(&branches[branch], value)));
    }
    let text = || value.as_str().unwrap();
    let bytes = || from_value::<Vec<u8>>(value.clone()).unwrap();
    match schema.as_str().or(schema["type"].as_str()).unwrap() {
        "null" => Avro::Null,
        "boolean" => Avro::Boolean(value.as_bool().unwrap()),
        "int" => Avro::Int(value.as_i64().unwrap().try_into().unwrap()),
        "long" => Avro::Long(value.as_i64().unwrap()),
        "float" => Avro::Float(text().parse().unwrap()),
        "double" => Avro::Double(text().parse().unwrap()),
        "string" => Avro::String(text().to_owned()),
        "bytes" => Avro::Bytes(bytes()),
        "fixed" => Avro::Fixed(bytes().len(), bytes()),
        "array" => Avro::Array(value.as_array().unwrap().iter().map(|item| encode(&schema["items"], item)).collect()),
        "record" => {
            let fields = schema["fields"].as_array().unwrap().iter().map(|field| {
                let name = field["name"].as_str().unwrap();
                (name.to_owned(), encode(&field["type"], &value[name]))
            });
            Avro::Record(fields.collect())
        }
        other => panic!("no Avro type {other}"),
    }
}
