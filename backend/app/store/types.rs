//! How ids, times and the names of variants are kept in columns.

use jiff::Timestamp;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::sqlite::{SqliteTypeInfo, SqliteValueRef};
use sqlx::{Database, Decode, Encode, Sqlite, Type};

use crate::domain::Time;

/// Stores each type as the text that it displays and parses.
macro_rules! stored_as_text {
    ($($name:ident),*) => {$(
        impl Type<Sqlite> for crate::domain::$name {
            fn type_info() -> SqliteTypeInfo {
                <String as Type<Sqlite>>::type_info()
            }
        }

        impl Encode<'_, Sqlite> for crate::domain::$name {
            fn encode_by_ref(&self, buffer: &mut <Sqlite as Database>::ArgumentBuffer) -> Result<IsNull, BoxDynError> {
                Encode::<Sqlite>::encode(self.to_string(), buffer)
            }
        }

        impl<'r> Decode<'r, Sqlite> for crate::domain::$name {
            fn decode(value: SqliteValueRef<'r>) -> Result<Self, BoxDynError> {
                Ok(<&str as Decode<Sqlite>>::decode(value)?.parse()?)
            }
        }
    )*};
}

stored_as_text!(RulePackId, CampaignId, ChangeRequestId, ChangeRequestState);
stored_as_text!(ClusterId, FindingId, ScanId, SilenceId, RemediationId, BatchId, EventId);
stored_as_text!(UserId, SessionId, TokenId, DestinationId, DeliveryId, MessageId, TopicId);
stored_as_text!(EventKind, Role, Source, Health, FindingState, Resolution);
stored_as_text!(NotifiedState, UserSource, TokenState, ScanState, DestinationKind, DeliveryState);

impl Type<Sqlite> for Time {
    fn type_info() -> SqliteTypeInfo {
        <i64 as Type<Sqlite>>::type_info()
    }
}

impl Encode<'_, Sqlite> for Time {
    fn encode_by_ref(&self, buffer: &mut <Sqlite as Database>::ArgumentBuffer) -> Result<IsNull, BoxDynError> {
        Encode::<Sqlite>::encode(self.0.as_millisecond(), buffer)
    }
}

impl<'r> Decode<'r, Sqlite> for Time {
    fn decode(value: SqliteValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(Timestamp::from_millisecond(<i64 as Decode<Sqlite>>::decode(value)?)?))
    }
}
