//! What surf calls to send a request.

use std::sync::Arc;

use futures::TryStreamExt;
use pegboard_core::ports::HttpError;
use surf::http::{Body, Request, Response, StatusCode};

use crate::connect::Connector;
use crate::http1;

/// surf's `Response` can hold neither status 520 nor a header outside ASCII, so the real head
/// travels in its extensions, as an `http::Response<()>`.
#[derive(Debug)]
pub(crate) struct Backend(pub(crate) Arc<Connector>);

#[surf::utils::async_trait]
impl surf::HttpClient for Backend {
    async fn send(&self, mut request: Request) -> surf::Result<Response> {
        let mut head =
            http::Request::builder().method(request.method().as_ref()).uri(request.url().as_str());
        for (name, values) in &request {
            head =
                values.iter().fold(head, |head, value| head.header(name.as_str(), value.as_str()));
        }
        let head = head
            .header("connection", "close")
            .body(())
            .map_err(|error| HttpError::not_sent(&error))?;
        let body = request.take_body().into_bytes().await?;
        let (call, bytes) =
            http1::encode(head, &body).map_err(|error| HttpError::not_sent(&error))?;
        let socket =
            self.0.connect(request.url()).await.map_err(|error| HttpError::not_sent(&error))?;
        let (head, body) = http1::exchange(socket, call, [&bytes, &body])
            .await
            .map_err(|error| HttpError::lost(&error))?;

        let mut response = Response::new(
            StatusCode::try_from(head.status().as_u16()).unwrap_or(StatusCode::BadGateway),
        );
        response.set_body(Body::from_reader(Box::pin(body).into_async_read(), None));
        response.ext_mut().insert(head);
        Ok(response)
    }
}
