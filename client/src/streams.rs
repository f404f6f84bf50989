//! Answers that arrive bit by bit.

use procura_api::EXPORT_HEADER;
use reqwest::{Method, Response};

use crate::{Client, Error, ExportRequest, RecordedEntry, StreamQuery};

/// An export as it arrives.
#[derive(Debug)]
pub struct Export {
    client: Client,
    response: Response,
}

/// Entries as they are recorded.
#[derive(Debug)]
pub struct EntryStream {
    client: Client,
    response: Response,
    unread: Vec<u8>,
    resume_at: Option<u64>,
}

impl Client {
    /// Starts a signed export. Give its lines to a [`Verifier`](crate::Verifier).
    pub async fn export(&self, request: &ExportRequest) -> Result<Export, Error> {
        let response =
            self.send(self.request(Method::POST, &["v1", "exports"]).json(request)).await?;
        Ok(Export { client: self.clone(), response })
    }

    /// Follows the entries that the caller may read.
    pub async fn follow(&self, query: &StreamQuery) -> Result<EntryStream, Error> {
        let response = self.send(self.request(Method::GET, &["v1", "stream"]).query(query)).await?;
        Ok(EntryStream {
            client: self.clone(),
            response,
            unread: Vec::new(),
            resume_at: query.start,
        })
    }
}

impl Export {
    /// The next bytes, which may end within a line. `None` once the whole export has come.
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>, Error> {
        self.client.chunk_of(&mut self.response).await
    }

    /// The whole export in memory.
    pub async fn bytes(&mut self) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            bytes.extend(chunk);
        }
        Ok(bytes)
    }

    /// The manifest of an export in CSV or OCSF, once all of it has come.
    pub async fn manifest(&self) -> Result<String, Error> {
        let index =
            self.response.headers().get(EXPORT_HEADER).map_or(&[][..], |index| index.as_bytes());
        let index: u64 = self.client.parse(index, 200)?;
        self.client
            .text(
                self.client
                    .request(Method::GET, &["v1", "exports", &index.to_string(), "manifest"]),
            )
            .await
    }
}

impl EntryStream {
    /// Waits for the next entry. `None` if the service ended the stream.
    pub async fn next(&mut self) -> Result<Option<RecordedEntry>, Error> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                let Some(chunk) = self.client.chunk_of(&mut self.response).await? else {
                    return Ok(None);
                };
                self.unread.extend(chunk);
                continue;
            };
            let event: Vec<u8> = self.unread.drain(..end + 2).collect();
            let field = |name: &[u8]| {
                event.split(|byte| *byte == b'\n').find_map(|line| line.strip_prefix(name))
            };
            if let Some(id) = field(b"id: ") {
                self.resume_at = self.client.parse::<u64>(id, 200)?.checked_add(1);
            }
            if let Some(data) = field(b"data: ") {
                return self.client.parse(data, 200).map(Some);
            }
        }
    }

    /// The `start` from which a new stream misses nothing and repeats nothing.
    pub fn resume_at(&self) -> Option<u64> {
        self.resume_at
    }
}
