//! What a tab's subscription asks the database.

use model::{
    chat::StoredEntry,
    error::AppError,
    live::{ChatUpdate, Push, Watch},
};
use sea_orm::{QueryOrder, QuerySelect};

use super::tails::Feed;
use crate::{Error, Hub, Result, Viewer, access::Sight, chats::thread_of, db::chat, render};

pub struct Look {
    pub viewer: Viewer,
    pub confirms: bool,
    pub watch: Option<Watch>,
    /// A chat's head also tells of its machine and of the viewer's access, which change without the chat.
    pub needs_head: bool,
    /// The one whose thread's tails are followed already.
    pub leg: Option<i64>,
    /// What the tab was last shown of the chat.
    pub sight: Option<Sight>,
    pub at_list: bool,
}

pub struct Found {
    pub viewer: Viewer,
    pub chat: News,
    /// With the newest revision among the viewer's chats.
    pub list: Option<(Option<i64>, Push)>,
}

pub enum News {
    Nothing,
    Gone,
    Changed(Box<Changed>),
}

pub struct Changed {
    pub sight: Sight,
    pub leg: i64,
    pub update: ChatUpdate,
    /// The rows' entries with all their text.
    pub entries: Vec<StoredEntry>,
    /// For a new leg.
    pub tails: Option<Feed>,
}

impl Hub {
    /// Fails once the viewer's sign-in has ended.
    pub(super) async fn look(&self, mut look: Look) -> Result<Found> {
        if look.confirms {
            look.viewer = self.confirm(&look.viewer).await?;
        }
        let chat = match self.look_at_chat(&look).await {
            Err(Error(AppError::NotFound)) => News::Gone,
            news => news?,
        };
        let list = if look.at_list { Some(self.look_at_list(&look.viewer).await?) } else { None };
        Ok(Found { viewer: look.viewer, chat, list })
    }

    async fn look_at_chat(&self, look: &Look) -> Result<News> {
        let Some(watch) = look.watch else { return Ok(News::Nothing) };
        let chat = self.visible_chat(&look.viewer, watch.chat).await?;
        let (no, leg, revision) = (chat.no, chat.leg, self.revision_of(&chat));
        if revision == watch.after && !look.needs_head {
            return Ok(News::Nothing);
        }
        let sight = self.sight(&look.viewer, &chat).await?;
        let mut tails = None;
        if look.leg != Some(leg) {
            let thread = thread_of(&self.db.pool, no).await?;
            tails = Some(self.tails.follow(thread.node, thread.id.parse()?));
        }
        // Entries that were hidden until now have not changed, so the tab starts over to get them.
        let (entries, scope) = if look.sight.as_ref().is_some_and(|earlier| sight.is_wider_than(earlier)) {
            self.latest(&sight).await?
        } else {
            self.changes(&chat, &sight, watch.after).await?
        };
        let head = self.head(&look.viewer, chat, &sight).await?;
        let rows = render::rows(entries.clone()).await?;
        Ok(News::Changed(Box::new(Changed {
            sight,
            leg,
            update: ChatUpdate { revision, head, rows, scope },
            entries,
            tails,
        })))
    }

    async fn look_at_list(&self, viewer: &Viewer) -> Result<(Option<i64>, Push)> {
        let newest = viewer.chats_and_tombstones().order_by_desc(chat::Column::Revision);
        let newest = newest.select_only().column(chat::Column::Revision).into_tuple().one(&self.db.pool).await?;
        let links = viewer.reach.own_nodes.iter().filter_map(|node| self.links.get(*node));
        let duties = links.map(|link| crate::locked(&link.status).duties);
        let queues = self.queue_loads(viewer).iter().map(|load| load.version).chain(duties).fold(0, u64::wrapping_add);
        Ok((
            newest,
            Push::List {
                agents: self.agents.version(),
                queues,
                status: self.status(viewer).await?,
                needs_you: self.needs_you(viewer).await?,
            },
        ))
    }
}
