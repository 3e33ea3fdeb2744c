# Runs in delve: prints as JSON what it makes of `holder.value` in each function fn_N_.
LOADING = {"FollowPointers": True, "MaxVariableRecurse": 4, "MaxStringLen": 256, "MaxArrayValues": 128, "MaxStructFields": -1}

def joined(brackets, parts):
    return brackets[0] + ",".join(parts) + brackets[1]

def json_of(variable):
    children = list(variable.Children)
    if variable.Type == "string":
        return '"%s"' % variable.Value
    if variable.Type.startswith("map["):
        return joined("{}", ['"%s":%s' % (children[i].Value, json_of(children[i + 1])) for i in range(0, len(children), 2)])
    if variable.Type.startswith("[]"):
        return joined("[]", [json_of(child) for child in children])
    if variable.Type.startswith("interface"):
        return '{"%s":%s}' % (children[0].Type, json_of(children[0]))
    if children:
        return joined("{}", ['"%s":%s' % (child.Name, json_of(child)) for child in children])
    return str(variable.Value)

def main():
    names = functions("^main.fn_").Funcs
    for name in names:
        dlv_command("break " + name)
    for _ in names:
        dlv_command("continue")
        print("holder", json_of(eval(None, "holder.value", LOADING).Variable))
    dlv_command("exit")
