//! SSM and Auto Scaling for one instance, on a loopback port. Every request must be signed.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::signature::{self, Request};

pub const PARAMETER: &str = "arn:aws:ssm:eu-west-1:123456789012:parameter/edge/token";
pub const LAUNCH_HOOK: &str = "ready";
pub const TERMINATION_HOOK: &str = "drain";
/// A name that has to be encoded.
const GROUP: &str = "edge workers+1";

#[derive(Default)]
pub struct Account {
    instance: String,
    token: String,
    pub lifecycle_state: &'static str,
    pub token_reads: usize,
    pub completed_hooks: Vec<String>,
    /// The errors that requests got.
    pub refusals: Vec<&'static str>,
}

pub struct Aws {
    pub url: String,
    account: Arc<Mutex<Account>>,
}

impl Aws {
    /// The instance starts out held by its launch hook.
    pub fn start(instance: &str, token: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let account = Arc::new(Mutex::new(Account {
            instance: instance.into(),
            token: token.into(),
            lifecycle_state: "Pending:Wait",
            ..Account::default()
        }));
        let served = account.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // A reboot may cut a request short.
                let _ = serve(&stream, &served);
            }
        });
        Self { url, account }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        lock(&self.account)
    }
}

fn lock(account: &Mutex<Account>) -> MutexGuard<'_, Account> {
    account.lock().unwrap_or_else(PoisonError::into_inner)
}

fn serve(mut stream: &TcpStream, account: &Mutex<Account>) -> io::Result<()> {
    let (first_line, request) = read(stream)?;
    let mut account = lock(account);
    let answer = match request.header("x-amz-target") {
        _ if first_line != "POST / HTTP/1.1" => Err("InvalidRequest"),
        "AmazonSSM.GetParameter" => account.get_parameter(&request),
        _ => account.auto_scaling(&request),
    };
    let (status, body) = match answer {
        Ok(body) => ("200 OK", body),
        Err(error) => {
            account.refusals.push(error);
            ("400 Bad Request", format!("<Code>{error}</Code>"))
        }
    };
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
    )
}

fn read(stream: &TcpStream) -> io::Result<(String, Request)> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let first_line = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut headers = BTreeMap::<String, String>::new();
    for line in lines.take_while(|line| !line.is_empty()) {
        let (name, value) = line.split_once(':').unwrap_or_default();
        // AWS joins a repeated header's values before it checks the signature.
        (headers.entry(name.to_lowercase()))
            .and_modify(|earlier| *earlier += &format!(",{}", value.trim()))
            .or_insert_with(|| value.trim().into());
    }
    let length = headers.get("content-length").and_then(|it| it.parse().ok());
    let body = io::read_to_string(reader.take(length.unwrap_or(0)))?;
    Ok((first_line, Request { headers, body }))
}

impl Account {
    fn get_parameter(&mut self, request: &Request) -> Result<String, &'static str> {
        signature::verify(request, "ssm")?;
        let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
        if request.header("content-type") != "application/x-amz-json-1.1"
            || body != json!({"Name": PARAMETER, "WithDecryption": true})
        {
            return Err("ValidationException");
        }
        self.token_reads += 1;
        let parameter = json!({"ARN": PARAMETER, "Type": "SecureString", "Value": self.token});
        Ok(json!({"Parameter": parameter}).to_string())
    }

    fn auto_scaling(&mut self, request: &Request) -> Result<String, &'static str> {
        signature::verify(request, "autoscaling")?;
        let decode = |text: &str| {
            let text = text.replace('+', " ");
            percent_decode_str(&text).decode_utf8_lossy().into_owned()
        };
        let pairs = request.body.split('&').filter_map(|it| it.split_once('='));
        let form = BTreeMap::from_iter(pairs.map(|(name, value)| (name, decode(value))));
        let field = |name| form.get(name).map_or("", String::as_str);
        if request.header("content-type") != "application/x-www-form-urlencoded"
            || field("Version") != "2011-01-01"
        {
            return Err("InvalidAction");
        }
        match field("Action") {
            "DescribeAutoScalingInstances" if field("InstanceIds.member.1") == self.instance => {
                Ok(format!(
                    "<member>\n  <AutoScalingGroupName>{GROUP}</AutoScalingGroupName>\n  \
                     <LifecycleState>{}</LifecycleState>\n</member>\n",
                    self.lifecycle_state
                ))
            }
            "CompleteLifecycleAction"
                if field("InstanceId") == self.instance
                    && field("AutoScalingGroupName") == GROUP
                    && field("LifecycleActionResult") == "CONTINUE" =>
            {
                self.complete(field("LifecycleHookName"))
            }
            _ => Err("ValidationError"),
        }
    }

    /// Only the hook that holds the instance can be completed.
    fn complete(&mut self, hook: &str) -> Result<String, &'static str> {
        self.lifecycle_state = match (self.lifecycle_state, hook) {
            ("Pending:Wait", LAUNCH_HOOK) => "InService",
            ("Terminating:Wait", TERMINATION_HOOK) => "Terminating:Proceed",
            _ => return Err("ValidationError"),
        };
        self.completed_hooks.push(hook.into());
        Ok("<CompleteLifecycleActionResult/>".into())
    }
}
