//! A server that is a child process, with one message on each line.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use procura_engine::text::excerpt;
use tokio::io::{
    self, AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex as Queue, OwnedMutexGuard, oneshot};
use tokio::task::JoinSet;

use super::definitions::{OWN_ID, Server};
use super::message::{
    self, Call, INVALID_REQUEST, Incoming, Kind, LARGEST, METHOD_NOT_FOUND, Members,
};
use super::{Definition, Passed, Proxy, locked, survey, warn};

/// How long a server has to exit once its input is closed and its calls are answered.
const GRACE: Duration = Duration::from_secs(5);

struct Pipe {
    input: Queue<Option<ChildStdin>>,
    asked: Mutex<HashMap<String, oneshot::Sender<Vec<u8>>>>,
}

impl Pipe {
    fn spawn(command: &[OsString]) -> Result<(Self, Child, BufReader<ChildStdout>)> {
        let (program, args) =
            command.split_first().context("give the server's command after --")?;
        let mut command = Command::new(program);
        // The server must not be able to act as the agent, or as its human.
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PROCURA_"))
        {
            command.env_remove(name);
        }
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut child =
            command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
        let output = BufReader::with_capacity(
            1 << 16,
            child.stdout.take().context("the server has no output")?,
        );
        Ok((Self { input: Queue::new(child.stdin.take()), asked: Mutex::default() }, child, output))
    }

    async fn send(&self, line: &[u8]) -> Result<()> {
        write_line(self.input.lock().await.as_mut().context("the server's input is closed")?, line)
            .await
    }

    /// The next message that is not the answer to one of our own.
    async fn receive(&self, output: &mut BufReader<ChildStdout>) -> Result<Option<Vec<u8>>> {
        while let Some(line) = read_line(output).await? {
            let line = match Members::parse(&line).is_ok() && is_one_line(&line) {
                true => line,
                false => {
                    warn(&format!(
                        "the server wrote what is not a message: {}",
                        excerpt(&String::from_utf8_lossy(&line))
                    ));
                    let Some(error) = message::in_place_of(&line) else { continue };
                    error.into_bytes()
                }
            };
            let message = Members::parse(&line)?;
            let own = message
                .get::<String>("id")
                .filter(|id| id.starts_with(OWN_ID) && message.raw("method").is_none());
            match own.and_then(|id| locked(&self.asked).remove(&id)) {
                Some(asker) => drop(asker.send(line)),
                None => return Ok(Some(line)),
            }
        }
        Ok(None)
    }
}

impl Server for Pipe {
    async fn exchange(&self, _: &str, id: Option<&str>, message: String) -> Result<Vec<u8>> {
        let Some(id) = id else { return self.send(message.as_bytes()).await.map(|()| Vec::new()) };
        let (asker, answer) = oneshot::channel();
        locked(&self.asked).insert(id.to_owned(), asker);
        self.send(message.as_bytes()).await?;
        Ok(answer.await?)
    }
}

struct Relay {
    proxy: Proxy,
    server: Pipe,
    client: Queue<io::Stdout>,
    /// By id.
    calls: Mutex<HashMap<String, Stage>>,
}

enum Stage {
    /// Dropping this ends the check.
    Checking {
        _wanted: oneshot::Sender<()>,
    },
    Running(Box<Passed>),
}

/// Stands between this process's standard streams and the server's, until either side ends.
pub async fn relay(proxy: Proxy, command: &[OsString]) -> Result<Option<ExitStatus>> {
    let (server, mut child, mut output) = Pipe::spawn(command)?;
    let relay = Arc::new(Relay {
        proxy,
        server,
        client: Queue::new(io::stdout()),
        calls: Mutex::default(),
    });
    let upward = async {
        relay.clone().carry_upward().await?;
        relay.server.input.lock().await.take();
        loop {
            tokio::time::sleep(GRACE).await;
            if locked(&relay.calls).is_empty() {
                return anyhow::Ok(());
            }
        }
    };
    tokio::select! {
        ended = upward => ended?,
        ended = relay.carry_downward(&mut output) => ended?,
    }
    relay.server.input.lock().await.take();
    Ok(tokio::time::timeout(GRACE, child.wait()).await.ok().transpose()?)
}

impl Relay {
    async fn carry_upward(self: Arc<Self>) -> Result<()> {
        let (mut input, mut checks) =
            (BufReader::with_capacity(1 << 16, io::stdin()), JoinSet::new());
        let order = Arc::new(Queue::new(()));
        while let Some(line) = read_line(&mut input).await? {
            while checks.try_join_next().is_some() {}
            let refuse = |id, cause| message::error(id, INVALID_REQUEST, cause);
            match Incoming::parse(&line).map(|message| (message.kind, message.id)) {
                Err(answer) => self.tell(answer.as_bytes()).await?,
                Ok((_, id)) if !is_one_line(&line) => {
                    self.tell(refuse(id.as_ref(), "a message holds a carriage return").as_bytes())
                        .await?
                }
                Ok((Kind::Call(call), _))
                    if locked(&self.calls).contains_key(&call.id.to_string()) =>
                {
                    self.tell(
                        refuse(Some(&call.id), "a call with this id is still running").as_bytes(),
                    )
                    .await?;
                }
                Ok((Kind::Call(call), _)) => {
                    let (_wanted, cancelled) = oneshot::channel();
                    locked(&self.calls).insert(call.id.to_string(), Stage::Checking { _wanted });
                    let (relay, order) = (self.clone(), order.clone());
                    // Calls reach the server in the order they came, but for those that wait for a human.
                    checks.spawn(async move {
                        relay.carry_call(call, line, order.lock_owned().await, cancelled).await
                    });
                }
                Ok((Kind::Cancel(id), _)) => {
                    locked(&self.calls).remove(&id.to_string());
                    self.server.send(&line).await?;
                }
                Ok((Kind::Other, _)) => self.server.send(&line).await?,
            }
        }
        while checks.join_next().await.is_some() {}
        Ok(())
    }

    async fn carry_call(
        &self,
        call: Call,
        line: Vec<u8>,
        turn: OwnedMutexGuard<()>,
        cancelled: oneshot::Receiver<()>,
    ) -> Result<()> {
        let (id, mut turn) = (call.id.to_string(), Some(turn));
        let checked = tokio::select! {
            biased;
            _ = cancelled => return Ok(()),
            checked = self.proxy.check(&call, &self.server, &mut turn) => checked,
        };
        locked(&self.calls).remove(&id);
        match checked {
            Ok(passed) => {
                locked(&self.calls).insert(id, Stage::Running(Box::new(passed)));
                self.server.send(&line).await
            }
            Err(answer) => self.tell(answer.as_bytes()).await,
        }
    }

    async fn carry_downward(&self, output: &mut BufReader<ChildStdout>) -> Result<()> {
        while let Some(line) = self.server.receive(output).await? {
            let message = Members::parse(&line)?;
            let id = message.id("id").filter(|_| message.raw("method").is_none());
            let replacement = match id.and_then(|id| locked(&self.calls).remove(&id.to_string())) {
                Some(Stage::Running(passed)) => {
                    self.proxy.report(*passed, &message).await;
                    None
                }
                _ => self.proxy.filtered(&line, &message).await,
            };
            self.tell(replacement.as_ref().unwrap_or(&line)).await?;
        }
        Ok(())
    }

    async fn tell(&self, line: &[u8]) -> Result<()> {
        write_line(&mut *self.client.lock().await, line).await
    }
}

/// Starts the server, and asks it for its tools.
pub async fn survey(
    command: &[OsString],
    revision: Option<&str>,
) -> Result<BTreeMap<String, Definition>> {
    let (server, mut child, mut output) = Pipe::spawn(command)?;
    let decline = async {
        while let Some(line) = server.receive(&mut output).await? {
            let message = Members::parse(&line)?;
            if let Some(id) = message.id("id").filter(|_| message.raw("method").is_some()) {
                server
                    .send(
                        message::error(Some(&id), METHOD_NOT_FOUND, "only listing tools")
                            .as_bytes(),
                    )
                    .await?;
            }
        }
        anyhow::bail!("the server ended before it listed its tools")
    };
    let found = tokio::select! {
        found = survey::survey(&server, revision) => found,
        ended = decline => ended,
    };
    drop(server);
    drop(tokio::time::timeout(Duration::from_secs(1), child.wait()).await);
    found
}

/// Some readers also end a line at a carriage return, and would find another message in it.
fn is_one_line(line: &[u8]) -> bool {
    !line.trim_ascii().contains(&b'\r')
}

/// The next that is not blank, with its ending.
async fn read_line(source: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Vec<u8>>> {
    loop {
        let mut line = Vec::new();
        let length = (&mut *source).take(LARGEST as u64 + 1).read_until(b'\n', &mut line).await?;
        ensure!(length <= LARGEST, "a message is over 256 MiB");
        if length == 0 || !line.trim_ascii().is_empty() {
            return Ok((length > 0).then_some(line));
        }
    }
}

async fn write_line(sink: &mut (impl AsyncWrite + Unpin), line: &[u8]) -> Result<()> {
    sink.write_all(line).await?;
    if !line.ends_with(b"\n") {
        sink.write_all(b"\n").await?;
    }
    Ok(sink.flush().await?)
}
