//! Letting rten use the weights where they were read.
//!
//! rten copies each tensor out of an ONNX file, which takes as long as reading the file did. It
//! doesn't copy *external* data. So it is given the model's outline, in which each tensor of bytes
//! is an offset into the file itself. Wider numbers stay in the outline, since they may be unaligned.

/// The name by which the outline refers to the file.
pub(crate) const FILE: &str = "weights.data";

// Numbers of fields and of enums' values, from onnx.proto.
const MODEL_GRAPH: u64 = 7;
const GRAPH_INITIALIZER: u64 = 5;
const TENSOR_DATA_TYPE: u64 = 2;
const TENSOR_RAW_DATA: u64 = 9;
const TENSOR_EXTERNAL_DATA: u64 = 13;
const TENSOR_DATA_LOCATION: u64 = 14;
const ENTRY_KEY: u64 = 1;
const ENTRY_VALUE: u64 = 2;
const UINT8: u8 = 2;
const INT8: u8 = 3;
const EXTERNAL: u64 = 1;

// Protobuf's wire types.
const VARINT: u64 = 0;
const BYTES: u64 = 2;

/// `None` unless `file` is a model.
pub(crate) fn outline(file: &[u8]) -> Option<Vec<u8>> {
    rewrite(file, MODEL_GRAPH, |graph| {
        rewrite(graph, GRAPH_INITIALIZER, |tensor| by_reference(tensor, file))
    })
}

/// A copy of `message`, with `change` applied to each field of this `number`.
fn rewrite(
    message: &[u8],
    number: u64,
    change: impl Fn(&[u8]) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    let mut copy = Vec::new();
    for field in fields(message)? {
        if field.number == number {
            write_bytes(&mut copy, number, &change(field.value)?);
        } else {
            copy.extend(field.whole);
        }
    }
    Some(copy)
}

/// `tensor` is a slice of `file`.
fn by_reference(tensor: &[u8], file: &[u8]) -> Option<Vec<u8>> {
    let fields = fields(tensor)?;
    let is_of_bytes = fields
        .iter()
        .any(|field| field.number == TENSOR_DATA_TYPE && matches!(field.value, [UINT8 | INT8]));
    let mut copy = Vec::new();
    for field in fields {
        if !is_of_bytes || field.number != TENSOR_RAW_DATA {
            copy.extend(field.whole);
            continue;
        }
        let offset = field.value.as_ptr().addr() - file.as_ptr().addr();
        for (key, value) in [
            ("location", FILE.to_owned()),
            ("offset", offset.to_string()),
            ("length", field.value.len().to_string()),
        ] {
            let mut entry = Vec::new();
            write_bytes(&mut entry, ENTRY_KEY, key.as_bytes());
            write_bytes(&mut entry, ENTRY_VALUE, value.as_bytes());
            write_bytes(&mut copy, TENSOR_EXTERNAL_DATA, &entry);
        }
        write_varint(&mut copy, TENSOR_DATA_LOCATION << 3 | VARINT);
        write_varint(&mut copy, EXTERNAL);
    }
    Some(copy)
}

struct Field<'a> {
    number: u64,
    value: &'a [u8],
    /// With its tag and its length.
    whole: &'a [u8],
}

/// A model, a graph and a tensor of raw data have fields of only these two wire types.
fn fields(mut message: &[u8]) -> Option<Vec<Field<'_>>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let (tag, after_tag) = read_varint(message)?;
        let (varint, after_varint) = read_varint(after_tag)?;
        let (value, rest) = match tag & 7 {
            VARINT => after_tag.split_at(after_tag.len() - after_varint.len()),
            BYTES => after_varint.split_at_checked(varint.try_into().ok()?)?,
            _ => return None,
        };
        let whole = &message[..message.len() - rest.len()];
        fields.push(Field { number: tag >> 3, value, whole });
        message = rest;
    }
    Some(fields)
}

/// The number at the start of `bytes`, and what follows it.
fn read_varint(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let last = bytes.iter().take(10).position(|byte| *byte < 0x80)?;
    let (digits, rest) = bytes.split_at(last + 1);
    Some((digits.iter().rfold(0, |number, digit| number << 7 | u64::from(digit & 0x7f)), rest))
}

fn write_varint(message: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        message.push(number as u8 | 0x80);
        number >>= 7;
    }
    message.push(number as u8);
}

fn write_bytes(message: &mut Vec<u8>, number: u64, value: &[u8]) {
    write_varint(message, number << 3 | BYTES);
    write_varint(message, value.len() as u64);
    message.extend(value);
}
