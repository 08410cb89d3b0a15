//! JSON Schemas of the library's types for which none can be derived.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::store::{OnConflict, PromotionState};
use crate::{Finding, Findings, Reason};

macro_rules! schemas {
    ($($type:ident: $schema:expr;)*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                let schema: fn(&mut SchemaGenerator) -> Schema = $schema;
                schema(generator)
            }
        }
    )*};
}

schemas! {
    Findings: Vec::<Finding>::json_schema;
    // Later versions add reasons, so a client must not expect a closed list.
    Reason: String::json_schema;
    PromotionState: |_| json_schema!({"type": "string", "enum": PromotionState::ALL});
    // A derived schema would be a oneOf, which some models refuse.
    OnConflict: |_| json_schema!({"type": "string", "enum": ["stop", "keep", "replace", "both"]});
}
