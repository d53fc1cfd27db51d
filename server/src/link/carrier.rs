//! Carries frames over a WebSocket so that a short one, such as Stop, never waits behind a long one.
//!
//! Long frames go in pieces, and only a few pieces are on their way at a time: what sits in the network's buffers cannot
//! be overtaken. A piece's last byte is its mark, and an empty piece is a heartbeat.

use std::{collections::VecDeque, pin::pin, time::Duration};

use futures::{Sink, SinkExt, Stream, StreamExt};
use model::link::is_sync;
use tokio::{
    sync::{Semaphore, mpsc},
    time::timeout,
};

pub const PIECE_BYTES: usize = 128 << 10;
/// How many pieces of long frames may be unconfirmed. A short frame waits at most for these.
const PIECES_ON_THE_WAY: usize = 4;
const MAX_FRAME_BYTES: usize = 512 << 20;
const HEARTBEAT: Duration = Duration::from_secs(15);
const SILENCE_LIMIT: Duration = Duration::from_secs(50);

/// The mark of a frame that fits in one piece.
const WHOLE: u8 = 0;
/// Confirms one piece of a long frame.
const RECEIVED: u8 = 1;
/// Set in the mark of every piece of a long frame.
const PART: u8 = 0b1000;
/// Set too for the frame's last piece.
const LAST: u8 = 0b0100;
/// Set too if it is of the lane whose frames keep their order.
const ORDERED: u8 = 0b0010;

/// Frames that go one after the other.
#[derive(Default)]
struct Lane {
    frames: VecDeque<Vec<u8>>,
    /// The bytes of the first that have gone.
    sent: usize,
}

impl Lane {
    fn next_piece(&mut self, lane_mark: u8) -> Option<Vec<u8>> {
        let rest = &self.frames.front()?[self.sent..];
        let part = &rest[..rest.len().min(PIECE_BYTES - 1)];
        let is_last = part.len() == rest.len();
        let piece = [part, &[PART | lane_mark | if is_last { LAST } else { 0 }]].concat();
        self.sent += part.len();
        if is_last {
            self.frames.pop_front();
            self.sent = 0;
        }
        Some(piece)
    }
}

/// Until either side closes or falls silent.
pub async fn carry(
    (sink, pieces): (impl Sink<Vec<u8>>, impl Stream<Item = Option<Vec<u8>>>),
    outgoing: mpsc::Receiver<Vec<u8>>,
    incoming: mpsc::Sender<Vec<u8>>,
) {
    let room = Semaphore::new(PIECES_ON_THE_WAY);
    let to_confirm = Semaphore::new(0);
    tokio::select! {
        _ = write(sink, outgoing, &room, &to_confirm) => {}
        _ = read(pieces, incoming, &room, &to_confirm) => {}
    }
}

async fn write(
    sink: impl Sink<Vec<u8>>,
    mut outgoing: mpsc::Receiver<Vec<u8>>,
    room: &Semaphore,
    to_confirm: &Semaphore,
) -> Option<()> {
    let mut sink = pin!(sink);
    let mut ordered = Lane::default();
    let mut others = Lane::default();
    // Nothing may overtake the first frame, which is the greeting.
    let mut is_first = true;
    let mut has_greeted = false;
    let mut others_turn = false;
    loop {
        has_greeted |= !is_first && ordered.frames.is_empty();
        let has_pieces = !ordered.frames.is_empty() || !others.frames.is_empty();
        let piece = tokio::select! {
            biased;
            received = to_confirm.acquire() => {
                received.ok()?.forget();
                vec![RECEIVED]
            }
            frame = outgoing.recv(), if is_first || has_greeted => {
                let mut frame = frame?;
                let keeps_order = std::mem::take(&mut is_first) || is_sync(&frame);
                let lane = if keeps_order { &mut ordered } else { &mut others };
                if frame.len() >= PIECE_BYTES || (keeps_order && !lane.frames.is_empty()) {
                    lane.frames.push_back(frame);
                    continue;
                }
                frame.push(WHOLE);
                frame
            }
            place = room.acquire(), if has_pieces => {
                place.ok()?.forget();
                others_turn = !others.frames.is_empty() && (!others_turn || ordered.frames.is_empty());
                if others_turn { others.next_piece(0)? } else { ordered.next_piece(ORDERED)? }
            }
            () = tokio::time::sleep(HEARTBEAT) => Vec::new(),
        };
        sink.send(piece).await.ok()?;
    }
}

async fn read(
    pieces: impl Stream<Item = Option<Vec<u8>>>,
    incoming: mpsc::Sender<Vec<u8>>,
    room: &Semaphore,
    to_confirm: &Semaphore,
) -> Option<()> {
    let mut pieces = pin!(pieces);
    let mut ordered = Vec::new();
    let mut other = Vec::new();
    while ordered.len() + other.len() < MAX_FRAME_BYTES {
        let mut piece = timeout(SILENCE_LIMIT, pieces.next()).await.ok()???;
        match piece.pop() {
            None => {}
            Some(RECEIVED) => room.add_permits(1),
            Some(WHOLE) => incoming.send(piece).await.ok()?,
            Some(mark) => {
                to_confirm.add_permits(1);
                let frame = if mark & ORDERED == 0 { &mut other } else { &mut ordered };
                frame.append(&mut piece);
                if mark & LAST != 0 {
                    incoming.send(std::mem::take(frame)).await.ok()?;
                }
            }
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use futures::channel::mpsc::unbounded;

    use super::*;

    #[tokio::test]
    async fn a_short_frame_overtakes_long_ones_but_neither_the_greeting_nor_a_sync_is_overtaken() {
        let sync = |bytes| [&b"\x81\xa4Sync"[..], &vec![7; bytes]].concat();
        let sent = [vec![1; 1 << 20], vec![2; 4 << 20], sync(1 << 20), sync(1), vec![3]];
        let ((there, from_here), (back, from_there)) = (unbounded(), unbounded());
        let ((send, outgoing), (incoming, mut receive)) = (mpsc::channel(8), mpsc::channel(8));
        let (unused, silent) = mpsc::channel(1);
        for frame in &sent {
            send.send(frame.clone()).await.unwrap();
        }
        tokio::spawn(carry((there, from_there.map(Some)), outgoing, unused.clone()));
        tokio::spawn(carry((back, from_here.map(Some)), silent, incoming));
        for index in [0, 4, 2, 3, 1] {
            assert!(receive.recv().await.unwrap() == sent[index], "frame {index} is not next");
        }
    }
}
