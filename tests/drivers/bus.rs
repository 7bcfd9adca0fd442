//! Connects to the bus at the address given as JSON, and fires each `driver/ask` event back as `driver/answer`.

use halosphere::salt::bus;
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let address = serde_json::from_str(&std::env::args().nth(1).unwrap_or_default())?;
    let (bus, mut events) = bus::connect(address, 1 << 20, |tag, _| tag == "driver/ask");
    bus.fire("driver/ready", json!({})).await;
    while let Some(Ok(event)) = events.recv().await {
        bus.fire("driver/answer", json!({"asked": event.data().unwrap()})).await;
    }
    Ok(())
}
