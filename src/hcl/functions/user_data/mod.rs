//! `provider::rke2::user_data`: a boot script that registers a host with Rancher.
//!
//! It is a function because a data source turns unknown whenever the cluster has a pending change,
//! and unknown user data replaces the instances.

mod node_command;
mod options;
mod script;
#[cfg(test)]
mod tests;

use std::io;

use flate2::Compression;
use flate2::read::GzEncoder;

use crate::terraform::Presence::Required;
use crate::terraform::{Attribute, Function, FunctionError, Type, Value};
use node_command::NodeCommand;
use options::Options;

/// What EC2 accepts, counted before base64.
const MAX_BYTES: usize = 16 * 1024;

const NODE_COMMAND: usize = 0;
const OPTIONS: usize = 1;

/// Equal arguments give equal bytes, in every release: a change would roll users' nodes.
pub struct UserData;

impl Function for UserData {
    fn description(&self) -> &'static str {
        "Returns a boot script that registers a host as a custom node. On EC2 it reads the \
         instance's name and address through IMDSv2. It verifies Rancher's CA before running \
         anything, and is safe to run twice. It first installs the systemd unit `rke2-user-data`, \
         which keeps trying after a failed step or a reboot. The script contains the registration \
         token unless it fetches the token at boot, so treat it as a secret. It may take 16 KB. The \
         hooks, the delay and `signer` can take nearly all of that, so use `will_be_gzipped` with \
         them. The same arguments give the same script, \
         in every release of the provider."
    }

    fn parameters(&self) -> Vec<Attribute> {
        vec![
            Required.text(
                "node_command",
                "The `node_command` of an `rke2_registration_token` or of a cluster's \
                 `cluster_registration_token`, with nothing appended; or, with `token_parameter` \
                 or `token_command`, its `node_command_without_token`. Its variables, such as \
                 `HTTPS_PROXY`, are kept. One that the script would overwrite, such as `token` \
                 or `name`, is refused.",
            ),
            Attribute::required("options", Type::Dynamic, options::DESCRIPTION),
        ]
    }

    fn returns(&self) -> Type {
        Type::String
    }

    fn call(&self, arguments: &[Value]) -> Result<Value, FunctionError> {
        let argument = |position: usize| arguments.get(position).unwrap_or(&Value::Null);
        let blame = |argument| move |message| FunctionError { argument, message };

        let command = NodeCommand::parse(argument(NODE_COMMAND).text());
        let mut command = command.map_err(String::from).map_err(blame(NODE_COMMAND))?;
        let options = Options::read(argument(OPTIONS)).map_err(blame(OPTIONS))?;
        (command.check_token(options.fetches_token())).map_err(blame(NODE_COMMAND))?;
        let source_of_variables = match &options.agent_env_vars {
            Some(variables) => {
                command.set_variables(variables);
                OPTIONS
            }
            None => NODE_COMMAND,
        };
        let script = script::Script::new(&command, &options);
        script
            .check_variables(&command, &options)
            .map_err(blame(source_of_variables))?;
        let script = script.render(&command, &options);
        let size = match options.will_be_gzipped {
            true => gzipped_size(&script),
            false => script.len(),
        };
        if size > MAX_BYTES {
            return Err(blame(OPTIONS)(format!(
                "the script would take {size} bytes, and EC2 allows {MAX_BYTES}; move long `before` \
                 and `after` snippets into the image, or have them download the rest"
            )));
        }
        Ok(script.into())
    }
}

/// Terraform's own compressor may do a little worse.
fn gzipped_size(script: &str) -> usize {
    let mut gzipped = GzEncoder::new(script.as_bytes(), Compression::default());
    let size = io::copy(&mut gzipped, &mut io::sink()).unwrap_or(u64::MAX);
    usize::try_from(size.saturating_add(size / 32)).unwrap_or(usize::MAX)
}
