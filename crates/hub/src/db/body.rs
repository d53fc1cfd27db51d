//! How an entry is stored: as MessagePack, inside a zstd frame if it is long enough to gain from one.

use std::cell::RefCell;

use anyhow::Result;
use model::{
    entry::{Body, Entry, Notice, Role},
    ids::EntryId,
};
use zstd::{bulk, zstd_safe};

const COMPRESS_FROM: usize = 256;

thread_local! {
    static COMPRESSOR: RefCell<bulk::Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<bulk::Decompressor<'static>> = RefCell::default();
}

pub fn encode(entry: &Entry) -> Result<Vec<u8>> {
    let packed = rmp_serde::to_vec(entry)?;
    Ok(if packed.len() < COMPRESS_FROM { packed } else { COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(&packed))? })
}

/// A damaged entry shows as one that could not be read. It must not take its chat or the search index with it.
pub fn decode_or_notice(id: EntryId, stored: &[u8]) -> Entry {
    decode(stored).unwrap_or_else(|error| {
        tracing::error!("the stored entry {id} cannot be read: {error:#}");
        Entry::new(id, Role::Agent, None, Body::Notice(Notice::Skipped(1)))
    })
}

pub fn decode(stored: &[u8]) -> Result<Entry> {
    let is_frame = stored.starts_with(&zstd_safe::MAGICNUMBER.to_le_bytes());
    Ok(if is_frame { rmp_serde::from_slice(&decompress(stored)?)? } else { rmp_serde::from_slice(stored)? })
}

pub fn decompress(frame: &[u8]) -> Result<Vec<u8>> {
    let size = zstd_safe::get_frame_content_size(frame).ok().flatten().filter(|size| *size < 1 << 30);
    let size = size.ok_or_else(|| anyhow::anyhow!("a stored zstd frame is damaged"))?;
    Ok(DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(frame, size as usize))?)
}
