//! The words that hub, node and browser share. No IO, so it builds for WASM.
//!
//! Types in `entry`, `handoff`, `link`, `question` and `transcript` are stored as positional MessagePack. To keep stored data readable,
//! add a field only at the end of its struct, with `#[serde(default)]`, and never rename a variant.

pub mod account;
pub mod agent;
pub mod alert;
pub mod analytics;
pub mod autosend;
pub mod bot;
pub mod chat;
pub mod choice;
pub mod entry;
pub mod error;
pub mod fleet;
pub mod handoff;
pub mod ids;
pub mod job;
pub mod label;
pub mod link;
pub mod live;
pub mod mcp;
pub mod mistake;
pub mod provider;
pub mod question;
pub mod queue;
pub mod sharing;
pub mod skill;
pub mod task;
pub mod text;
pub mod transcript;
pub mod urls;
pub mod usage;
pub mod widget;
pub mod workspace;

/// Unix time in milliseconds.
pub type Millis = i64;

/// Declares an enum whose variants have one fixed name in JSON, URLs and database columns.
#[macro_export]
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::error::BadValue;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Self::ALL.iter().copied().find(|it| it.as_str() == text).ok_or($crate::error::BadValue(stringify!($name)))
            }
        }
    };
}

/// Declares settings with their defaults, and the patch that changes some of them.
#[macro_export]
macro_rules! settings {
    ($whole:ident, $patch:ident; $($(#[$doc:meta])* $name:ident: $kind:ty = $default:expr,)+) => {
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(default)]
        pub struct $whole { $($(#[$doc])* pub $name: $kind,)+ }

        impl Default for $whole {
            fn default() -> Self {
                Self { $($name: $default,)+ }
            }
        }

        /// What is left out stays as it is.
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(default, deny_unknown_fields)]
        pub struct $patch { $($(#[$doc])* pub $name: Option<$kind>,)+ }

        impl $patch {
            pub fn applied_to(self, old: $whole) -> $whole {
                $whole { $($name: self.$name.unwrap_or(old.$name),)+ }
            }
        }
    };
}
