//! Which handler answers which call.

use std::sync::Arc;
use std::time::Instant;

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use tonic::{Request, Response, Status};

use super::service::configure;
use super::{Service, action, adopt, apply, lifecycle, plan, report, schema, values};
use crate::plugin::bug::catch_panic;
use crate::plugin::proto::{self, Empty};

type Answer<T> = Result<Response<T>, Status>;

type Events<T> = BoxStream<'static, Result<T, Status>>;

fn events<T: 'static>(events: impl Stream<Item = T> + Send + 'static) -> Answer<Events<T>> {
    Ok(Response::new(events.map(Ok).boxed()))
}

/// Implements the service: first the calls that all report through `diagnostics`, then the rest.
macro_rules! routes {
    ($($call:ident($request:ident) -> $response:ident = $handler:path;)* { $($rest:tt)* }) => {
        #[tonic::async_trait]
        impl proto::provider_server::Provider for Service {
            $(async fn $call(
                self: Arc<Self>,
                request: Request<proto::$request>,
            ) -> Answer<proto::$response> {
                let started = Instant::now();
                let mut diagnostics = Vec::new();
                let handled = $handler(&self, request.into_inner(), &mut diagnostics);
                let mut response = catch_panic(handled).await.unwrap_or_else(|error| {
                    diagnostics.push(error);
                    proto::$response::default()
                });
                response.diagnostics = report(diagnostics);
                log::trace!("{} took {:?}", stringify!($call), started.elapsed());
                Ok(Response::new(response))
            })*

            $($rest)*
        }
    };
}

routes! {
    get_provider_schema(Empty) -> ProviderSchemaResponse = schema::provider;
    get_resource_identity_schemas(Empty) -> IdentitySchemasResponse = schema::identities;
    get_functions(Empty) -> FunctionsResponse = schema::functions;
    configure_provider(ConfigureRequest) -> Report = configure;

    validate_resource_config(ConfigRequest) -> Report = lifecycle::validate;
    read_resource(ReadRequest) -> ReadResponse = lifecycle::read;
    plan_resource_change(PlanRequest) -> PlanResponse = plan::plan;
    apply_resource_change(ApplyRequest) -> ApplyResponse = apply::apply;

    upgrade_resource_state(UpgradeRequest) -> ValueResponse = adopt::upgrade_state;
    upgrade_resource_identity(UpgradeRequest) -> IdentityResponse = adopt::upgrade_identity;
    import_resource_state(ImportRequest) -> ImportResponse = adopt::import;
    move_resource_state(MoveRequest) -> MoveResponse = adopt::move_state;
    generate_resource_config(GenerateConfigRequest) -> ValueResponse = adopt::generate_config;

    validate_data_resource_config(ConfigRequest) -> Report = values::validate_data_source;
    read_data_source(ConfigRequest) -> ValueResponse = values::read_data_source;
    open_ephemeral_resource(ConfigRequest) -> OpenResponse = values::open_ephemeral;
    close_ephemeral_resource(CloseRequest) -> Report = values::close_ephemeral;

    validate_action_config(ConfigRequest) -> Report = action::validate;
    plan_action(ConfigRequest) -> Report = action::plan;

    {
        type InvokeActionStream = Events<proto::ActionEvent>;
        type ListResourceStream = Events<proto::ListEvent>;

        async fn invoke_action(
            self: Arc<Self>,
            request: Request<proto::ConfigRequest>,
        ) -> Answer<Self::InvokeActionStream> {
            events(action::invoke(self, request.into_inner()))
        }

        async fn list_resource(
            self: Arc<Self>,
            request: Request<proto::ListRequest>,
        ) -> Answer<Self::ListResourceStream> {
            events(stream::iter(values::list(&self, request.into_inner()).await))
        }

        async fn call_function(
            self: Arc<Self>,
            request: Request<proto::CallRequest>,
        ) -> Answer<proto::CallResponse> {
            Ok(Response::new(values::call(&self, request.into_inner()).await))
        }

        async fn stop_provider(self: Arc<Self>, _: Request<Empty>) -> Answer<Empty> {
            self.stop();
            Ok(Response::new(Empty {}))
        }

        // For these three, Terraform's own check against the schema is enough.

        async fn validate_provider_config(self: Arc<Self>, _: Request<Empty>) -> Answer<Empty> {
            Ok(Response::new(Empty {}))
        }

        async fn validate_ephemeral_resource_config(
            self: Arc<Self>,
            _: Request<Empty>,
        ) -> Answer<Empty> {
            Ok(Response::new(Empty {}))
        }

        async fn validate_list_resource_config(
            self: Arc<Self>,
            _: Request<Empty>,
        ) -> Answer<Empty> {
            Ok(Response::new(Empty {}))
        }
    }
}
