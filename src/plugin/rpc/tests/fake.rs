//! A provider of widgets, whose `fault` argument says how a write goes wrong.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use tokio::sync::Notify;

use crate::terraform::*;

pub const WIDGET: &str = "fake_widget";
pub const SECRET: &str = "hunter2";

pub struct FakeProvider(Catalog);

impl FakeProvider {
    /// A write whose fault is `stall` waits for `resume`.
    pub fn new(resume: Arc<Notify>) -> Self {
        let mut catalog = Catalog::default();
        let widget = || Box::new(Widget(resume.clone()));
        catalog.resources.insert(WIDGET, widget());
        catalog.actions.insert(WIDGET, widget());
        catalog.listers.insert(WIDGET, widget());
        catalog.functions.insert("double", Box::new(Double));
        Self(catalog)
    }
}

impl Provider for FakeProvider {
    fn schema(&self) -> Block {
        Block::default()
    }

    fn configure(&self, _: &Value) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn stop(&self) {}

    fn catalog(&self) -> &Catalog {
        &self.0
    }
}

pub fn widget_block() -> Block {
    let name = Attribute::required("name", Type::String, "");
    let zone = Attribute::new("zone", Type::String, Presence::OptionalComputed, "");
    let fault = Attribute::optional("fault", Type::String, "");
    let serial = Attribute::computed("serial", Type::String, "");
    let password = Attribute::optional("password", Type::String, "").write_only();
    Block::new("", [name, zone, fault, serial.clone(), password.clone()]).with_block(NestedBlock {
        name: "part",
        nesting: Nesting::List { min: 0, max: 0 },
        block: Block::new("", [serial, password]),
    })
}

/// Tells a test what a resource is given in a replacement.
fn replacement(prior: &State, successor: &Value) -> Diagnostic {
    let [old, new] = [&prior.value, successor].map(|widget| widget.get("name").text());
    let private = String::from_utf8_lossy(&prior.private);
    Diagnostic::warning(format!("{new} replaces {old} ({private})"), "")
}

struct Widget(Arc<Notify>);

impl Widget {
    async fn write(&self, widget: &Value) -> Result<(), Diagnostic> {
        match widget.get("fault").text() {
            "panic" => panic!("{SECRET}"),
            "error" => return Err(Diagnostic::error("Refused", "")),
            "stall" => self.0.notified().await,
            _ => {}
        }
        Ok(())
    }
}

#[async_trait]
impl Resource for Widget {
    fn schema(&self) -> Schema {
        let block = widget_block();
        Schema { version: 1, block }
    }

    fn identity(&self) -> &'static [&'static str] {
        &["zone", "name"]
    }

    async fn plan(
        &self,
        prior: Option<&State>,
        config: &Value,
        _: &mut Diagnostics,
    ) -> Result<Plan, Diagnostic> {
        self.write(config).await?;
        let is_kept = prior.is_some_and(|prior| prior.value.get("name") == config.get("name"));
        let replace = Vec::from_iter((!is_kept).then(|| "name".into()));
        let value = config.clone();
        Ok(Plan { value, replace })
    }

    async fn plan_destroy(&self, prior: &State, _: &mut Diagnostics) -> Result<(), Diagnostic> {
        self.write(&prior.value).await
    }

    async fn plan_replace(
        &self,
        prior: &State,
        config: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        diagnostics.push(replacement(prior, config));
        self.write(&prior.value).await
    }

    async fn check_name(
        &self,
        planned: &Value,
        replaced: &[State],
        _: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        let is_taken = |widget: &Value| widget.get("name").text() == "taken";
        match is_taken(planned) && !replaced.iter().any(|old| is_taken(&old.value)) {
            true => Err(Diagnostic::error("Taken", "")),
            false => Ok(()),
        }
    }

    /// Only a widget with a serial number exists.
    async fn read(&self, prior: &State, _: &mut Diagnostics) -> Result<Option<State>, Diagnostic> {
        Ok(Some(prior.clone()).filter(|prior| !prior.value.get("serial").is_null()))
    }

    async fn create(&self, change: &Approved, outcome: &mut Outcome) -> Result<(), Diagnostic> {
        let state = outcome.state.insert(State {
            value: change.planned.clone(),
            private: b"uid".to_vec(),
        });
        state.value.set("serial", Value::Unknown);
        self.write(&change.planned).await?;
        state.value.set("serial", "1");
        Ok(())
    }

    async fn update(
        &self,
        _: &State,
        change: &Approved,
        _: &mut Outcome,
    ) -> Result<(), Diagnostic> {
        self.write(&change.planned).await
    }

    async fn delete(&self, prior: &State, _: &mut Diagnostics) -> Result<(), Diagnostic> {
        self.write(&prior.value).await
    }

    async fn delete_replaced(
        &self,
        prior: &State,
        successor: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        diagnostics.push(replacement(prior, successor));
        Ok(())
    }

    async fn import(&self, target: &Import) -> Result<State, Diagnostic> {
        let value = match target {
            Import::Id(id) => Value::from(&json!({"name": id})),
            Import::Identity(identity) => identity.clone(),
        };
        let private = Vec::new();
        Ok(State { value, private })
    }
}

#[async_trait]
impl Action for Widget {
    fn schema(&self) -> Block {
        widget_block()
    }

    async fn plan(&self, _: &Value, _: &mut Diagnostics) -> Result<(), Diagnostic> {
        Ok(())
    }

    async fn invoke(
        &self,
        config: &Value,
        progress: SendProgress<'_>,
        _: &mut Diagnostics,
    ) -> Result<(), Diagnostic> {
        progress("started");
        self.write(config).await
    }
}

#[async_trait]
impl Lister for Widget {
    fn schema(&self) -> Block {
        Block::default()
    }

    async fn list(&self, _: &Value) -> Result<Vec<Listed>, Diagnostic> {
        let listed = |name: &str| Listed {
            display_name: name.to_owned(),
            value: Value::from(&json!({"zone": "top", "name": name})),
        };
        Ok(["a", "b", "c"].map(listed).into())
    }
}

struct Double;

impl Function for Double {
    fn description(&self) -> &'static str {
        ""
    }

    fn parameters(&self) -> Vec<Attribute> {
        vec![Attribute::required("number", Type::Number, "")]
    }

    fn returns(&self) -> Type {
        Type::Number
    }

    fn call(&self, arguments: &[Value]) -> Result<Value, FunctionError> {
        let number = arguments[0].as_int().ok_or(FunctionError {
            argument: 0,
            message: "not whole".to_owned(),
        })?;
        Ok(Value::Int(number.checked_mul(2).expect(SECRET)))
    }
}
