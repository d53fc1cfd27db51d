//! The text of a `SKILL.md`, from the bytes that an editor saved.

/// Why a skill's file cannot be given to a model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unreadable {
    /// Bytes do not say which of the older encodings they are in, and a wrong guess would be garbage.
    Encoding,
    Size,
}

pub const MAX_SKILL_BYTES: usize = 256 << 10;

pub struct SkillText {
    /// With LF line ends.
    pub text: String,
    /// Runtimes read skills as UTF-8, so only such a file is of use to them as it is.
    pub is_utf8: bool,
}

impl std::fmt::Display for Unreadable {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Encoding => "its SKILL.md is in an unknown encoding. Save it as UTF-8",
            Self::Size => "its SKILL.md is larger than 256 KB. Move part of it into other files",
        })
    }
}

/// Reads UTF-8, and UTF-16 with a byte order mark, as Windows writes it.
pub fn decode(bytes: &[u8]) -> Result<SkillText, Unreadable> {
    if bytes.len() > MAX_SKILL_BYTES {
        return Err(Unreadable::Size);
    }
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        _ => str::from_utf8(bytes).ok().map(str::to_owned),
    };
    // UTF-16 without the mark can pass for UTF-8 with a NUL beside each letter.
    let text = text.filter(|text| !text.contains('\0')).ok_or(Unreadable::Encoding)?;
    Ok(SkillText { is_utf8: text.as_bytes() == bytes, text: text.replace("\r\n", "\n").replace('\r', "\n") })
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else { return None };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_encoding_that_is_certain_is_read() {
        let text = |bytes: &[u8]| decode(bytes).map(|skill| skill.text);
        assert_eq!(text(b"a\rb\r\n"), Ok("a\nb\n".into()));
        assert_eq!(text(b"\xfe\xff\x04\x2f"), Ok("Я".into()));
        for unknown in [&b"a\0b\0"[..], b"\xff\xfea", b"\xdf"] {
            assert_eq!(text(unknown), Err(Unreadable::Encoding));
        }
        assert_eq!(text(&vec![b'a'; MAX_SKILL_BYTES + 1]), Err(Unreadable::Size));
    }
}
