"""What a browser gets in place of any page until it has a token. It can load nothing else, so it is whole."""

import base64
import hashlib

COOKIE = "sigmar_token"

_SCRIPT = """
document.querySelector("form").onsubmit = async (event) => {
  event.preventDefault();
  const headers = { Authorization: "Bearer " + document.querySelector("input").value.trim() };
  const answer = await fetch("/session", { method: "POST", headers }).catch(() => ({}));
  if (answer.ok) location.reload();
  else document.querySelector("[role=alert]").textContent = "That token was not accepted.";
};
"""
SCRIPT_HASH = "sha256-" + base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()

PAGE = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Sign in · sigmar</title>
<body style="font: 15px/1.5 system-ui, sans-serif; max-width: 30rem; margin: 15vh auto; padding: 0 1rem">
<h1>sigmar</h1>
<form>
  <label>Token <input type="password" size="32" required autofocus autocomplete="current-password"></label>
  <button>Sign in</button>
</form>
<p role="alert" style="color: #b3261e"></p>
<p>Ask the operator for a token. If you started this service yourself, it printed which file holds yours.</p>
<script>{_SCRIPT}</script>
</html>
"""
