//! An upstream that replies as a test tells it to, over UDP and TCP or TLS.

use std::net::SocketAddr;
use std::sync::Mutex;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, UdpSocket};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use crate::*;

#[derive(Clone)]
pub struct Asked {
    pub message: Vec<u8>,
    pub from: SocketAddr,
    pub tcp: bool,
}

impl Asked {
    pub fn query(&self) -> Query<'_> {
        Query::parse(&self.message).unwrap()
    }

    pub fn reply(&self, answer: &Answer) -> Vec<u8> {
        let mut message = Vec::new();
        self.query().write_reply(answer, &mut message);
        message
    }

    /// 192.0.2.`host`.
    pub fn address(&self, host: u8, ttl: u32) -> Vec<u8> {
        let (mut answer, owner) = (Answer::default(), self.query().question.name);
        answer.push_data(Section::Answer, owner, Type::A, ttl, &[&[192, 0, 2, host]]);
        self.reply(&answer)
    }

    pub fn code(&self, rcode: Rcode) -> Vec<u8> {
        let mut answer = Answer::default();
        answer.rcode = rcode;
        self.reply(&answer)
    }
}

/// Gives the messages to send back. Over TCP, an empty one closes the connection.
type Lines = Box<dyn FnMut(&Asked) -> Vec<Vec<u8>> + Send>;

pub struct Script {
    pub address: SocketAddr,
    pub socket: UdpSocket,
    lines: Mutex<Lines>,
    asked: Mutex<Vec<Asked>>,
    held: watch::Sender<bool>,
    open_connections: watch::Sender<usize>,
}

impl Script {
    pub async fn new(lines: impl FnMut(&Asked) -> Vec<Vec<u8>> + Send + 'static) -> Arc<Self> {
        Self::start(Box::new(lines), None).await
    }

    pub async fn answering(host: u8) -> Arc<Self> {
        Self::new(move |asked| vec![asked.address(host, 300)]).await
    }

    pub async fn coding(rcode: Rcode) -> Arc<Self> {
        Self::new(move |asked| vec![asked.code(rcode)]).await
    }

    pub async fn silent() -> Arc<Self> {
        Self::new(|_| Vec::new()).await
    }

    /// Keeps its port, but the kernel answers everyone else with "port unreachable".
    pub async fn refusing() -> Arc<Self> {
        let script = Self::silent().await;
        script.socket.connect(script.address).await.unwrap();
        script
    }

    pub async fn start(lines: Lines, tls: Option<TlsAcceptor>) -> Arc<Self> {
        let (socket, listener) = loop {
            let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
            if let Ok(listener) = TcpListener::bind(socket.local_addr().unwrap()).await {
                break (socket, listener);
            }
        };
        let script = Arc::new(Self {
            address: socket.local_addr().unwrap(),
            socket,
            lines: Mutex::new(lines),
            asked: Mutex::default(),
            held: watch::Sender::new(false),
            open_connections: watch::Sender::new(0),
        });
        tokio::spawn(Arc::clone(&script).serve_udp());
        tokio::spawn(Arc::clone(&script).accept(listener, tls));
        script
    }

    pub fn set(&self, lines: impl FnMut(&Asked) -> Vec<Vec<u8>> + Send + 'static) {
        *self.lines.lock().unwrap() = Box::new(lines);
    }

    /// While held, it takes queries and puts off their replies.
    pub fn hold(&self, held: bool) {
        self.held.send_replace(held);
    }

    /// Health checks are of type NS, and loop probes of type HINFO.
    pub fn asked(&self, qtype: Type) -> Vec<Asked> {
        let all = self.asked.lock().unwrap();
        all.iter().filter(|asked| asked.query().question.qtype == qtype).cloned().collect()
    }

    pub fn lookups(&self) -> usize {
        self.asked(Type::A).len()
    }

    pub fn open_connections(&self) -> usize {
        *self.open_connections.borrow()
    }

    async fn replies(&self, asked: Asked) -> Vec<Vec<u8>> {
        self.asked.lock().unwrap().push(asked.clone());
        self.held.subscribe().wait_for(|held| !held).await.unwrap();
        self.lines.lock().unwrap()(&asked)
    }

    async fn serve_udp(self: Arc<Self>) {
        let mut buffer = [0; 512];
        while let Ok((len, from)) = self.socket.recv_from(&mut buffer).await {
            let (script, message) = (Arc::clone(&self), buffer[..len].to_vec());
            tokio::spawn(async move {
                for reply in script.replies(Asked { message, from, tcp: false }).await {
                    _ = script.socket.send_to(&reply, from).await;
                }
            });
        }
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, tls: Option<TlsAcceptor>) {
        while let Ok((stream, from)) = listener.accept().await {
            let (script, tls) = (Arc::clone(&self), tls.clone());
            stream.set_nodelay(true).unwrap();
            tokio::spawn(async move {
                script.open_connections.send_modify(|count| *count += 1);
                match tls {
                    None => script.serve_stream(stream, from).await,
                    Some(tls) => {
                        if let Ok(stream) = tls.accept(stream).await {
                            script.serve_stream(stream, from).await;
                        }
                    }
                }
                script.open_connections.send_modify(|count| *count -= 1);
            });
        }
    }

    async fn serve_stream(self: &Arc<Self>, stream: impl AsyncRead + AsyncWrite, from: SocketAddr) {
        let (mut reader, mut writer) = tokio::io::split(stream);
        let (sender, mut replies) = tokio::sync::mpsc::unbounded_channel();
        let read = async {
            while let Ok(len) = reader.read_u16().await {
                let mut message = vec![0; len.into()];
                reader.read_exact(&mut message).await.unwrap();
                let (script, sender) = (Arc::clone(self), sender.clone());
                tokio::spawn(async move {
                    for reply in script.replies(Asked { message, from, tcp: true }).await {
                        _ = sender.send(reply);
                    }
                });
            }
        };
        let write = async {
            while let Some(reply) = replies.recv().await.filter(|reply| !reply.is_empty()) {
                // In two writes, as a frame may arrive in pieces.
                _ = writer.write_u16(reply.len() as u16).await;
                tokio::task::yield_now().await;
                _ = writer.write_all(&reply).await;
                _ = writer.flush().await;
            }
            _ = writer.shutdown().await;
            std::future::pending().await
        };
        tokio::select! { () = read => {}, () = write => {} }
    }
}
