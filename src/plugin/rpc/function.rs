//! Function calls, which have one error in place of diagnostics.

use super::lookup::find;
use super::{Reply, Service};
use crate::plugin::bug::catch_panic;
use crate::plugin::{codec, proto};
use crate::terraform::Diagnostics;

pub async fn call(service: &Service, request: proto::CallRequest) -> proto::CallResponse {
    let evaluated = catch_panic(async { evaluate(service, request) }).await;
    evaluated.unwrap_or_else(|error| failure(format!("{}: {}", error.summary, error.detail), None))
}

fn evaluate(service: &Service, request: proto::CallRequest) -> Reply<proto::CallResponse> {
    let functions = &service.provider.catalog().functions;
    let function = find(functions, "function", &request.name)?;
    let mut sent = request.arguments.into_iter();
    let arguments = function
        .parameters()
        .iter()
        .map(|parameter| codec::decode(sent.next(), &parameter.ty))
        .collect::<Reply<Vec<_>>>()?;

    let value = match function.call(&arguments) {
        Ok(value) => value,
        Err(error) => return Ok(failure(error.message, Some(error.argument as i64))),
    };
    let mut misfits = Diagnostics::new();
    let result = codec::encode(&value, &function.returns(), &mut misfits);
    match misfits.pop() {
        Some(error) => Err(error),
        None => Ok(proto::CallResponse {
            result: Some(result),
            error: None,
        }),
    }
}

fn failure(text: String, argument: Option<i64>) -> proto::CallResponse {
    proto::CallResponse {
        result: None,
        error: Some(proto::FunctionError { text, argument }),
    }
}
