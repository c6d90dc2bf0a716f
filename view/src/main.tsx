import { type ComponentChild, render } from "preact";
import { answerOf, app, followTheme, messageOf } from "./host";
import { type Asked, Page } from "./page";
import { Failure } from "./parts";

const main = document.querySelector("main") as HTMLElement;
const draw = (content: ComponentChild) => render(content, main);
const fail = (error: unknown) => draw(<Failure text={messageOf(error)} />);
let asked: Asked = {};
let results = 0;

app.addEventListener("hostcontextchanged", followTheme);
app.addEventListener("toolinput", (input) => {
  asked = input.arguments ?? {};
});
app.addEventListener("toolcancelled", () => draw(<p role="status">The call was cancelled.</p>));
app.addEventListener("toolresult", (result) => {
  try {
    draw(<Page key={++results} first={answerOf(result)} asked={asked} />);
  } catch (error) {
    fail(error);
  }
});
app.onteardown = () => {
  draw(null); // Stops following a job. The job itself goes on.
  return {};
};

draw(<progress aria-label="Working" />);
app.connect().then(() => followTheme(app.getHostContext()), fail);
