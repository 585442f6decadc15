//! The bodies of writes to members.

use std::sync::Arc;

use json_patch::jsonptr::Pointer;
use kascade_api::{Owner, marks};
use serde_json::{Value, json};

use super::fields;
use crate::{LiveObject, Manifest, Preconditions};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marks {
    pub federation: String,
    pub owner: Owner,
    pub owner_uid: String,
}

impl Marks {
    /// Rule 3: both labels have our values.
    pub(crate) fn are_on(&self, object: &LiveObject) -> bool {
        object.federation.as_ref() == Some(&self.federation) && object.owner_uid.as_ref() == Some(&self.owner_uid)
    }

    /// The merge patch that puts them on an object.
    pub fn patch(&self) -> Value {
        json!({"metadata": {
            "labels": {marks::FEDERATION: self.federation, marks::OWNER_UID: self.owner_uid},
            "annotations": {marks::OWNER: self.owner.to_string()},
        }})
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Apply {
    pub manifest: Arc<Manifest>,
    pub marks: Arc<Marks>,
    pub borrowed: bool,
    /// The object is not ours yet.
    pub claims: bool,
    /// The fields of the object's previous applier become ours first, so that those the manifest lacks go.
    pub takes_over: bool,
    /// It puts back what someone changed.
    pub repairs: bool,
}

impl Apply {
    /// The manifest with our marks. With `live`, the ignored fields have the values that they have there.
    pub fn body(&self, live: Option<&Value>) -> Value {
        let mut body = self.manifest.body.clone();
        if let Some(live) = live {
            self.manifest.ignored.iter().for_each(|path| carry_over(&mut body, live, path));
        }
        let mut ours = self.marks.patch();
        ours["metadata"]["annotations"][marks::APPLIED_HASH] = self.manifest.hash.as_str().into();
        if self.borrowed {
            ours["metadata"]["labels"][marks::BORROWED] = "true".into();
        }
        json_patch::merge(&mut body, &ours);
        body
    }
}

/// Leaving a field out of an apply would reset it, so the member's value is applied in its place.
fn carry_over(body: &mut Value, live: &Value, path: &str) {
    let Ok(pointer) = Pointer::parse(path) else { return };
    match live.pointer(path) {
        // An error means that the manifest has no place for the field, and so does not set it.
        Some(value) if pointer.parent().is_some_and(|parent| parent.resolve(body).is_ok()) => {
            _ = pointer.assign(body, value.clone());
        }
        Some(_) => {}
        None => _ = pointer.delete(body),
    }
}

impl Preconditions {
    /// Puts them into the body of a patch.
    pub fn guard(&self, mut body: Value) -> Value {
        body["metadata"]["uid"] = self.uid.as_str().into();
        if let Some(version) = &self.resource_version {
            body["metadata"]["resourceVersion"] = version.as_str().into();
        }
        body
    }
}

/// The merge patch that orphans a copy. Our field ownership goes too, or the user's next apply would conflict.
pub fn unmark_patch(object: &LiveObject) -> Value {
    let nulls = |names: &[&str]| names.iter().map(|name| (*name, Value::Null)).collect::<Value>();
    let mut entries = fields::entries(object);
    entries.retain(|entry| entry["manager"] != marks::FIELD_MANAGER);
    if entries.is_empty() {
        // An empty list would be read as "leave them as they are".
        entries.push(json!({}));
    }
    json!({"metadata": {
        "labels": nulls(&marks::COPY_LABELS),
        "annotations": nulls(&marks::COPY_ANNOTATIONS),
        "managedFields": entries,
    }})
}

/// The merge patch that gives Kascade the fields of an object's previous appliers, if it had any.
pub fn take_over_patch(manifest: &Manifest, object: &LiveObject) -> Option<Value> {
    let (previous, mut entries): (Vec<_>, Vec<_>) =
        fields::entries(object).into_iter().partition(|entry| fields::is_applier_of(entry, manifest));
    let mut set = json!({});
    previous.iter().for_each(|entry| fields::unite(&mut set, &entry["fieldsV1"]));
    if object.kubefed_managed == Some(true) {
        spare_what_kubefed_kept(&mut set, manifest);
    }
    entries.push(json!({
        "manager": marks::FIELD_MANAGER,
        "operation": "Apply",
        "apiVersion": manifest.api_version(),
        "fieldsType": "FieldsV1",
        "fieldsV1": set,
    }));
    (!previous.is_empty()).then(|| json!({"metadata": {"managedFields": entries}}))
}

/// KubeFed carried these over from the live object at every update, so no template has them, although they are in use.
/// Without an owner, they outlast every apply.
fn spare_what_kubefed_kept(set: &mut Value, manifest: &Manifest) {
    let secrets = manifest.key.is("", "ServiceAccount").then_some(("", "f:secrets"));
    for (parent, field) in
        [("/f:metadata", "f:annotations"), ("/f:metadata", "f:finalizers")].into_iter().chain(secrets)
    {
        if let Some(Value::Object(fields)) = set.pointer_mut(parent) {
            fields.remove(field);
        }
    }
}
