//! One tab's view of the hub. It wakes for every write, and asks the database only when one may concern it.
//! That is done in a task apart, so streamed text never waits for the database.

use std::{sync::Arc, time::Duration};

use model::{
    chat::{Status, StoredEntry},
    entry::Body,
    ids::EntryId,
    live::{ChatHead, ChatUpdate, Growth, Push, UpdateScope, Watch},
};
use tokio::{
    sync::{broadcast, watch},
    task::JoinSet,
    time::{Instant, sleep_until},
};

use super::{
    look::{Changed, Found, Look, News},
    tails::{Feed, Growing},
};
use crate::{Hub, Result, Viewer, access::Sight, alerts::Gaze, locked, render, widget::update_for_guest};

const LIST_EVERY: Duration = Duration::from_millis(700);
/// After a look at the list that found nothing new for this viewer.
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// A sign-in that expires gives no sign.
const CONFIRM_EVERY: Duration = Duration::from_secs(60);

/// It hears only of what its viewer may see.
pub struct Subscription {
    hub: Arc<Hub>,
    viewer: Viewer,
    confirmed: Instant,
    changes: watch::Receiver<i64>,
    /// At most one.
    looks: JoinSet<Result<Found>>,
    found: Option<Result<Found>>,
    watch: Option<Watch>,
    shown: Option<Shown>,
    /// The agents' version and the count of announcements, as of the last look. One grows whenever access changes.
    signs: Option<(u64, u64)>,
    /// The running look is to say whether the viewer may still see the chat.
    is_confirming: bool,
    /// What the list depended on when the tab was last told to load it.
    list: Option<(Option<i64>, Push)>,
    /// The list's revision at the last look, unless something else has changed since.
    looked_at: Option<i64>,
    next_look: Instant,
    alerts: broadcast::Receiver<(i64, Push)>,
    alert: Option<Push>,
    gaze: Option<Arc<Gaze>>,
}

/// The watched chat, as the tab has it.
struct Shown {
    sight: Sight,
    leg: i64,
    head: ChatHead,
    tails: Feed,
    growing: Option<Growing>,
    /// The entry of the last tail. If it was not stored yet, it comes with a later change.
    sought: Option<EntryId>,
}

impl Hub {
    pub fn subscribe(self: &Arc<Self>, viewer: Viewer) -> Subscription {
        let (hub, changes, (confirmed, next_look)) =
            (self.clone(), self.db.changes(), (Instant::now(), Instant::now()));
        let (looks, found, watch, shown, signs, is_confirming, list, looked_at) = Default::default();
        Subscription {
            hub,
            viewer,
            confirmed,
            changes,
            looks,
            found,
            watch,
            shown,
            signs,
            is_confirming,
            list,
            looked_at,
            next_look,
            alerts: self.alerts.to_tabs.subscribe(),
            alert: None,
            gaze: None,
        }
    }
}

impl Subscription {
    pub fn watch(&mut self, watch: Option<Watch>) {
        let watch = watch.filter(|watch| self.viewer.guests_chat().is_none_or(|own| own == watch.chat));
        let in_view = watch.filter(|watch| watch.in_view && self.viewer.guests_chat().is_none());
        self.gaze = in_view.map(|watch| self.hub.alerts.gaze(self.viewer.user.no, watch.chat));
        (self.watch, self.shown, self.looks, self.signs, self.is_confirming) =
            (watch, None, JoinSet::new(), None, false);
        self.changes.mark_changed();
    }

    /// The tab has given a sign of life.
    pub fn is_awake(&self) {
        if let Some(gaze) = &self.gaze {
            locked(gaze).2 = Instant::now();
        }
    }

    /// Waits until there may be something to push. It is safe to cancel.
    pub async fn wait(&mut self) {
        let is_list_behind = self.is_list_behind() && self.looks.is_empty();
        let tail = async { self.shown.as_mut()?.tails.changed().await.ok() };
        tokio::select! {
            _ = self.changes.changed() => {}
            Some(found) = self.looks.join_next() => self.found = Some(found.unwrap_or_else(|error| Err(error.into()))),
            Some(()) = tail => {}
            Ok((user, alert)) = self.alerts.recv(), if self.viewer.guests_chat().is_none() => self.alert = (user == self.viewer.user.no).then_some(alert),
            () = sleep_until(self.next_look), if is_list_behind => {}
        }
    }

    /// Fails once the viewer's sign-in has ended.
    pub async fn pushes(&mut self) -> Result<Vec<Push>> {
        let (mut pushes, mut stored) = (Vec::from_iter(self.alert.take()), None);
        if let Some(Found { viewer, chat, list }) = self.found.take().transpose()? {
            (self.viewer, self.is_confirming) = (viewer, false);
            match chat {
                News::Nothing => {}
                News::Changed(changed) => stored = Some(self.take_in(*changed)),
                News::Gone => {
                    self.shown = None;
                    pushes.extend(self.watch.take().map(|watch| Push::Gone(watch.chat)));
                }
            }
            if let Some(list) = list {
                let is_new = self.list.replace(list.clone()) != self.list;
                self.next_look = Instant::now() + if is_new { LIST_EVERY } else { LOOK_EVERY };
                pushes.extend(is_new.then_some(list.1));
            }
        }
        self.look_if_due();
        let may_stream = stored.is_some() || (!self.is_confirming && self.signs == Some(self.signs_now()));
        if let Some((shown, watch)) = self.shown.as_mut().zip(self.watch).filter(|_| may_stream) {
            let mut update = shown.with_tail(&self.hub, watch, stored).await?;
            if self.viewer.guests_chat().is_some() {
                let is_reply = shown.growing.as_ref().is_some_and(|it| matches!(it.stored.entry.body, Body::Reply(_)));
                update =
                    update.filter(|it| is_reply || !matches!(it.scope, UpdateScope::Grown(_))).map(update_for_guest);
            }
            pushes.splice(..0, update.map(|update| Push::Chat(Box::new(update))));
        }
        Ok(pushes)
    }

    fn signs_now(&self) -> (u64, u64) {
        (self.hub.agents.version(), self.hub.db.announcements())
    }

    fn is_list_behind(&self) -> bool {
        self.viewer.guests_chat().is_none() && self.looked_at != Some(self.hub.db.list_revision())
    }

    fn look_if_due(&mut self) {
        if !self.looks.is_empty() {
            return;
        }
        let signs = self.signs_now();
        let before = self.signs.replace(signs);
        self.is_confirming = before != Some(signs);
        self.looked_at.take_if(|_| self.is_confirming);
        let confirms = self.is_confirming || self.confirmed.elapsed() > CONFIRM_EVERY;
        let at_list = self.is_list_behind() && self.next_look <= Instant::now();
        let watch = self.watch.filter(|watch| {
            confirms
                || self
                    .shown
                    .as_ref()
                    .is_none_or(|shown| self.hub.db.has_chat_changed(shown.sight.chat, watch.after.number))
        });
        if confirms {
            self.confirmed = Instant::now();
        }
        if at_list {
            self.looked_at = Some(self.hub.db.list_revision());
        }
        if confirms || at_list || watch.is_some() {
            let (hub, viewer, leg) =
                (self.hub.clone(), self.viewer.clone(), self.shown.as_ref().map(|shown| shown.leg));
            let needs_head = leg.is_none() || before.map(|(agents, _)| agents) != Some(signs.0);
            let sight = self.shown.as_ref().map(|shown| shown.sight.clone());
            let look = Look { viewer, confirms, watch, needs_head, leg, sight, at_list };
            self.looks.spawn(async move { hub.look(look).await });
        }
    }

    fn take_in(&mut self, Changed { sight, leg, update, entries, tails }: Changed) -> (ChatUpdate, Vec<StoredEntry>) {
        let head = update.head.clone();
        self.watch = self.watch.map(|watch| Watch { after: update.revision, ..watch });
        self.shown = match tails {
            Some(tails) => Some(Shown { sight, leg, head, tails, growing: None, sought: None }),
            None => self.shown.take().map(|shown| Shown { sight, head, ..shown }),
        };
        (update, entries)
    }
}

impl Shown {
    /// The stored changes, if there are any, with the streamed entry brought up to its tail.
    async fn with_tail(
        &mut self,
        hub: &Hub,
        watch: Watch,
        stored: Option<(ChatUpdate, Vec<StoredEntry>)>,
    ) -> Result<Option<ChatUpdate>> {
        let (mut update, changed) = stored.map_or((None, Vec::new()), |(update, entries)| (Some(update), entries));
        let Some(tail) = self.tails.borrow_and_update().clone().filter(|_| self.sight.sees_current) else {
            (self.growing, self.sought) = (None, None);
            return Ok(update);
        };
        let is_running = matches!(self.head.chat.status, Status::Running | Status::Waiting);
        let stays =
            |it: &ChatUpdate| matches!(&it.scope, UpdateScope::Changes { removed } if !removed.contains(&tail.entry));
        self.growing.take_if(|_| !update.as_ref().is_none_or(stays));
        if let Some(stored) = changed.into_iter().find(|it| it.entry.id == tail.entry) {
            self.growing = Some(Growing::new(stored));
        } else if self.sought != Some(tail.entry) && is_running {
            let row = self.sight.entry(&hub.db.pool, tail.entry).await.ok();
            self.growing = row.map(|row| hub.stored(&row)).transpose()?.map(Growing::new);
        }
        self.sought = Some(tail.entry);
        let Some(growing) = self.growing.as_mut().filter(|it| it.stored.entry.id == tail.entry) else {
            return Ok(update);
        };
        // A crash can end a turn with less text than had been shown.
        let Some(grown) = growing.with(is_running.then_some(&tail)) else { return Ok(update) };
        let row = render::streamed_row(grown).await?;
        let growth = growing.sent.as_ref().filter(|_| update.is_none()).and_then(|sent| Growth::between(sent, &row));
        let rows = if growth.is_none() { vec![row.clone()] } else { Vec::new() };
        growing.sent = Some(row);
        if let Some(update) = &mut update {
            update.rows.retain(|it| it.stored.entry.id != tail.entry);
            update.rows.extend(rows);
        } else {
            let scope = growth.map_or(UpdateScope::Changes { removed: Vec::new() }, UpdateScope::Grown);
            update = Some(ChatUpdate { revision: watch.after, head: self.head.clone(), rows, scope });
        }
        Ok(update)
    }
}
